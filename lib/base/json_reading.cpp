#include "base/json_reading.hpp"

#include <stdexcept>

#include "base/printable.hpp"
#include "base/text.hpp"
#include "base/text_decoder.hpp"

namespace warmpool::json {
namespace {

constexpr int kDeepest = 16;

// Checks the limits in a first pass that builds nothing, so that a small file cannot become a huge
// tree. nlohmann's parser with a callback could check the same, but takes quadratic time on a list
// of objects.
class Limits final : public nlohmann::json_sax<Value> {
 public:
  explicit Limits(const Format& format) : format_(format) {}

  bool null() override { return count(); }
  bool boolean(bool /*value*/) override { return count(); }
  bool number_integer(number_integer_t /*value*/) override { return count(); }
  bool number_unsigned(number_unsigned_t /*value*/) override { return count(); }
  bool number_float(number_float_t /*value*/, const string_t& /*text*/) override { return count(); }
  bool string(string_t& /*value*/) override { return count(); }
  bool binary(binary_t& /*value*/) override { return count(); }
  bool key(string_t& /*value*/) override { return count(); }
  bool start_object(std::size_t /*size*/) override { return nest(1) && count(); }
  bool start_array(std::size_t /*size*/) override { return nest(1) && count(); }
  bool end_object() override { return nest(-1); }
  bool end_array() override { return nest(-1); }

  bool parse_error(std::size_t /*position*/, const std::string& /*token*/,
                   const Value::exception& error) override {
    const std::string_view what = error.what();
    reject("it is not valid JSON: " + printable(what.substr(what.find(']') + 2, 160)));
  }

 private:
  bool count() {
    if (++values_ <= format_.most_values) return true;
    reject(formatted("it has more than {} keys and values", format_.most_values));
  }

  bool nest(int change) {
    depth_ += change;
    if (depth_ <= kDeepest) return true;
    reject(formatted("it is not {}: it is nested more than {} deep", format_.noun, kDeepest));
  }

  Format format_;
  std::size_t values_ = 0;
  int depth_ = 0;
};

}  // namespace

void reject(const std::string& reason) { throw std::invalid_argument(reason); }

Document parse(std::string_view bytes, const Format& format) {
  TextDecoder decoder(bytes);
  const std::string text = decoder.rest();
  if (decoder.failed()) reject("it is not valid in the encoding that its byte-order mark names");
  if (text.empty()) reject("it is empty");
  Limits limits(format);
  Value::sax_parse(text, &limits, Value::input_format_t::json, true, true);
  Value root = Value::parse(text, nullptr, true, true);

  const auto name = root.find("format");
  if (name == root.end() || !name->is_string() || name->get<std::string>() != format.name) {
    reject(formatted("it is not {}", format.noun));
  }
  const std::uint64_t version = whole_number(member(root, "version"), "version", UINT32_MAX);
  if (version > format.newest_version) {
    throw NewerVersion(
        formatted("it has format version {}, and this release reads up to version {}", version,
                  format.newest_version));
  }
  if (version < format.oldest_version) {
    reject(formatted("it has format version {}, and this release reads from version {}", version,
                     format.oldest_version));
  }
  return {std::move(root), static_cast<unsigned>(version)};
}

const Value& member(const Value& object, const char* key) {
  const auto found = object.find(key);
  if (found == object.end()) reject(formatted(R"(it lacks "{}")", key));
  return *found;
}

const Value& of_type(const Value& value, std::string_view key, Value::value_t type) {
  if (value.type() == type) return value;
  reject(
      formatted(R"("{}" is of type {}, not {})", key, value.type_name(), Value(type).type_name()));
}

std::uint64_t whole_number(const Value& value, std::string_view key, std::uint64_t most) {
  if (value.is_number_unsigned()) {
    if (value.get<std::uint64_t>() <= most) return value.get<std::uint64_t>();
  } else if (value.is_number_float()) {
    // Some tools write 1073741824 as 1.073741824e9.
    const double real = value.get<double>();
    if (real >= 0 && real < 0x1p64) {
      const auto whole = static_cast<std::uint64_t>(real);
      if (static_cast<double>(whole) == real && whole <= most) return whole;
    }
  }
  const std::string found =
      value.is_string() ? "the text " + excerpt(value.get<std::string>()) : excerpt(value.dump());
  reject(formatted(R"("{}" is {}, not a whole number from 0 to {})", key, found, most));
}

}  // namespace warmpool::json
