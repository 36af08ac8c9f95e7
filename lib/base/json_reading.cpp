#include "base/json_reading.hpp"

#include <istream>
#include <stdexcept>
#include <streambuf>
#include <utility>
#include <vector>

#include "base/printable.hpp"
#include "base/text.hpp"
#include "base/text_decoder.hpp"

namespace warmpool::json {
namespace {

constexpr std::size_t kDeepest = 16;

// The file as UTF-8, a piece at a time.
class Utf8Buffer final : public std::streambuf {
 public:
  explicit Utf8Buffer(std::string_view bytes) : decoder_(bytes) {}

  // nlohmann's parser keeps all that follows the last text or number, and quotes it in its errors.
  void note_text_or_number() { since_token_ = 0; }

 private:
  static constexpr Bytes kLongestToken = 4 * kMiB;

  int_type underflow() override {
    if (unread_.empty()) unread_ = decoder_.next();
    if (decoder_.failed()) {
      reject("it is not valid in the encoding that its byte-order mark names");
    }
    if (unread_.empty()) return traits_type::eof();
    if (since_token_ > kLongestToken) {
      reject("it has a text, or a stretch without a text or a number, of more than " +
             to_text(kLongestToken));
    }
    piece_ = unread_.substr(0, 16 * kKiB);
    unread_.remove_prefix(piece_.size());
    since_token_ += piece_.size();
    setg(piece_.data(), piece_.data(), piece_.data() + piece_.size());
    return traits_type::to_int_type(piece_.front());
  }

  TextDecoder decoder_;
  std::string_view unread_;
  std::string piece_;
  Bytes since_token_ = 0;
};

// Passes each value to the reader of the object or list that it is in.
class Walk final : public nlohmann::json_sax<Value> {
 public:
  Walk(std::string_view bytes, const Format& format, Reader root)
      : buffer_(bytes), format_(format) {
    const auto take_root = [root = std::move(root)](std::string_view /*key*/, const Value& value) {
      return value.is_object() ? root : Reader{};
    };
    open_.push_back({take_root});
  }

  void run() {
    if (buffer_.sgetc() == Utf8Buffer::traits_type::eof()) reject("it is empty");
    std::istream text(&buffer_);
    Value::sax_parse(text, this, Value::input_format_t::json, true, true);
  }

  bool null() override { return pass_plain(nullptr); }
  bool boolean(bool value) override { return pass_plain(value); }
  bool number_integer(number_integer_t value) override { return pass_token(value); }
  bool number_unsigned(number_unsigned_t value) override { return pass_token(value); }
  bool number_float(number_float_t value, const string_t& /*text*/) override {
    return pass_token(value);
  }
  bool string(string_t& value) override { return pass_token(value); }
  bool binary(binary_t& /*value*/) override { return false; }
  bool start_object(std::size_t /*size*/) override { return enter(object_); }
  bool start_array(std::size_t /*size*/) override { return enter(list_); }
  bool end_object() override { return leave(); }
  bool end_array() override { return leave(); }

  bool key(string_t& value) override {
    count();
    buffer_.note_text_or_number();
    key_ = value;
    return true;
  }

  bool parse_error(std::size_t /*position*/, const std::string& /*token*/,
                   const Value::exception& error) override {
    const std::string_view what = error.what();
    reject("it is not valid JSON: " + printable(what.substr(what.find(']') + 2, 160)));
  }

 private:
  void count() {
    if (++values_ <= format_.most_values) return;
    reject(formatted("it has more than {} keys and values", format_.most_values));
  }

  Reader pass(const Value& value) {
    count();
    Reader inner = open_.back().take ? open_.back().take(key_, value) : Reader{};
    key_.clear();
    return inner;
  }

  template <typename Plain>
  bool pass_plain(const Plain& value) {
    pass(open_.back().take ? Value(value) : Value());
    return true;
  }

  template <typename Token>
  bool pass_token(const Token& value) {
    buffer_.note_text_or_number();
    return pass_plain(value);
  }

  bool enter(const Value& empty) {
    if (open_.size() > kDeepest) {
      reject(formatted("it is not {}: it is nested more than {} deep", format_.noun, kDeepest));
    }
    Reader inner = pass(empty);
    open_.push_back(std::move(inner));
    return true;
  }

  bool leave() {
    if (open_.back().end) open_.back().end();
    open_.pop_back();
    return true;
  }

  const Value object_ = Value::object();
  const Value list_ = Value::array();
  Utf8Buffer buffer_;
  Format format_;
  std::vector<Reader> open_;
  std::string key_;
  std::size_t values_ = 0;
};

}  // namespace

void reject(const std::string& reason) { throw std::invalid_argument(reason); }

unsigned check(std::string_view bytes, const Format& format) {
  Value head = Value::object();
  const auto keep_head = [&head](std::string_view key, const Value& value) {
    if (key == "format" || key == "version") head[std::string(key)] = value;
    return Reader{};
  };
  Walk(bytes, format, {keep_head}).run();

  const auto name = head.find("format");
  if (name == head.end() || !name->is_string() || name->get<std::string>() != format.name) {
    reject(formatted("it is not {}", format.noun));
  }
  const std::uint64_t version = whole_number(member(head, "version"), "version", UINT32_MAX);
  if (version > format.newest_version) {
    throw NewerVersion(
        formatted("it has format version {}, and this release reads up to version {}", version,
                  format.newest_version));
  }
  if (version < format.oldest_version) {
    reject(formatted("it has format version {}, and this release reads from version {}", version,
                     format.oldest_version));
  }
  return static_cast<unsigned>(version);
}

Document parse(std::string_view bytes, const Format& format) {
  const unsigned version = check(bytes, format);
  return {Value::parse(TextDecoder(bytes).rest(), nullptr, true, true), version};
}

void read(std::string_view bytes, Reader root) {
  Walk(bytes, {"", "JSON", 0, SIZE_MAX}, std::move(root)).run();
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
