#include "formats/trace/cells.hpp"

#include <charconv>
#include <string>

#include "base/printable.hpp"
#include "base/text.hpp"
#include "formats/trace/fault.hpp"
#include "formats/trace/rows.hpp"
#include "formats/trace/trace.hpp"

namespace warmpool {

std::string_view without_zero_fraction(std::string_view text) {
  const std::size_t mark = text.find_last_not_of('0');
  if (mark == 0 || mark == std::string_view::npos) return text;
  const std::size_t zeros = text.size() - mark - 1;
  const bool is_fraction = (text[mark] == '.' || text[mark] == ',') && zeros != 0 && zeros != 3;
  return is_fraction && text.find_first_not_of("0123456789") == mark ? text.substr(0, mark) : text;
}

std::string_view parse_name(std::string_view text, const char* what) {
  if (text.empty()) throw TraceFault{0, std::string("the ") + what + " is missing"};
  return without_zero_fraction(text);
}

RecordedEvent::Op parse_op(std::string_view text, const char* what) {
  if (is_any_word(text, {"alloc", "allocate", "allocation", "malloc", "new", "cudamalloc",
                         "cudamallocasync"})) {
    return RecordedEvent::Op::allocate;
  }
  if (is_any_word(text, {"free", "dealloc", "deallocate", "deallocation", "delete", "cudafree",
                         "cudafreeasync"})) {
    return RecordedEvent::Op::free;
  }
  if (is_any_word(text, {"oom", "failure", "allocate failure"})) return RecordedEvent::Op::failure;
  throw TraceFault{0, formatted("the {} {} is not alloc, free or oom, nor a usual word for one",
                                what, excerpt(text))};
}

bool is_null(std::string_view text) { return is_any_word(text, {"(nil)", "nullptr", "null"}); }

std::optional<std::uint64_t> parse_number(std::string_view text) {
  const char* const end = text.data() + text.size();
  std::uint64_t number = 0;
  const auto result = text.starts_with("0x") || text.starts_with("0X")
                          ? std::from_chars(text.data() + 2, end, number, 16)
                          : std::from_chars(text.data(), end, number);
  return result.ec == std::errc() && result.ptr == end ? std::optional(number) : std::nullopt;
}

std::uint64_t parse_size(std::string_view text, bool any) {
  if (text.empty()) throw TraceFault{0, "the size is missing"};
  const auto fault = [&](const std::string& cause) {
    return TraceFault{0, "the size " + excerpt(text) + " " + cause};
  };
  const std::string_view digits = without_zero_fraction(text.substr(text.starts_with('+') ? 1 : 0));
  std::uint64_t bytes = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), bytes);

  if (digits.starts_with('-')) throw fault("is negative");
  if (error == std::errc::invalid_argument) throw fault("is not a number");
  if (end != digits.data() + digits.size()) {
    throw fault("is ambiguous; write the bytes in plain digits, as in 1048576");
  }
  if (error == std::errc::result_out_of_range || (bytes > kMaxTraceBlockBytes && !any)) {
    throw fault(formatted("is above the limit of {} TiB", kMaxTraceBlockBytes >> 40U));
  }
  return bytes;
}

std::uint64_t parse_time(std::string_view text) {
  constexpr std::uint64_t kSecond = 1'000'000'000;
  const auto fault = [&] {
    return TraceFault{0, "the time " + excerpt(text) + " is not like 14:21:19.998533, or seconds"};
  };
  const char* at = text.data();
  const char* const end = text.data() + text.size();
  std::uint64_t seconds = 0;
  for (;; ++at) {
    std::uint32_t part = 0;
    const auto result = std::from_chars(at, end, part);
    seconds = seconds * 60 + part;
    if (result.ec != std::errc() || seconds > UINT32_MAX) throw fault();
    at = result.ptr;
    if (at == end || *at != ':') break;
  }
  std::uint64_t nanoseconds = seconds * kSecond;
  if (at != end && (*at == '.' || *at == ',')) {
    for (std::uint64_t unit = kSecond / 10; ++at != end && *at >= '0' && *at <= '9'; unit /= 10) {
      nanoseconds += unit * static_cast<std::uint64_t>(*at - '0');
    }
  }
  if (at != end) throw fault();
  return nanoseconds;
}

double parse_microseconds(std::string_view text) {
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error == std::errc() && end == text.data() + text.size() && number >= 0 && number < 1e16)
    return number;
  throw TraceFault{0, "the time " + excerpt(text) + " is not a number of microseconds"};
}

}  // namespace warmpool
