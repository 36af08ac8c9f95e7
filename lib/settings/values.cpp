#include "settings/values.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <stdexcept>
#include "base/text.hpp"

namespace warmpool::settings {
namespace {

constexpr const char* kSizeExample = "expected a size such as 512MiB or 1.5GiB";

struct Quantity {
  double value = 0;
  std::string unit;
};

// std::from_chars, unlike strtod, does not depend on the program's locale.
Quantity parse_quantity(std::string_view text, const char* expected) {
  Quantity quantity;
  const char* end = text.data() + text.size();
  const auto [rest, error] = std::from_chars(text.data(), end, quantity.value);
  if (error != std::errc() || !std::isfinite(quantity.value)) throw std::invalid_argument(expected);
  if (std::signbit(quantity.value)) throw std::invalid_argument("it cannot be negative");
  if (rest != end && *rest == ',') {
    throw std::invalid_argument("a comma is ambiguous; write 1.5 or 1500");
  }
  quantity.unit = lowered(bare({rest, static_cast<std::size_t>(end - rest)}));
  return quantity;
}

double size_of_unit(std::string_view unit) {
  if (is_one_of(unit, {"", "b", "byte", "bytes"})) return 1;
  const std::size_t power = std::string_view("kmgt").find(unit.front());
  const std::string_view rest = unit.substr(1);
  if (power == std::string_view::npos || !is_one_of(rest, {"", "i", "ib", "b"})) {
    throw std::invalid_argument(kSizeExample);
  }
  return std::pow(rest == "b" ? 1000.0 : 1024.0, static_cast<double>(power + 1));
}

void require_unit_below(std::string_view text, Bytes least, bool may_be_share) {
  const Quantity quantity = parse_quantity(text, kSizeExample);
  const auto number = static_cast<Bytes>(quantity.value);
  if (!quantity.unit.empty() || number == 0 || number >= least) return;
  std::string likely = formatted("{}MiB", number);
  if (least >= kMiB && number <= 256) likely = formatted("{}GiB or {}", number, likely);
  if (may_be_share && number <= 100) likely += formatted(", or {}%", number);
  throw std::invalid_argument(formatted("without a unit that is only {}; did you mean {}?",
                                        count_of(number, "byte"), likely));
}

}  // namespace

std::string_view bare(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(kSpace)));
  text.remove_suffix(text.size() - (text.find_last_not_of(kSpace) + 1));
  if (text.size() >= 2 && text.front() == text.back() && (text[0] == '"' || text[0] == '\'')) {
    return text.substr(1, text.size() - 2);
  }
  return text;
}

std::string lowered(std::string_view text) {
  std::string result(text);
  for (char& letter : result) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return result;
}

bool is_one_of(std::string_view text, std::initializer_list<std::string_view> words) {
  return std::find(words.begin(), words.end(), lowered(text)) != words.end();
}

Bytes parse_bytes(std::string_view text) {
  const Quantity quantity = parse_quantity(text, kSizeExample);
  const double unit = size_of_unit(quantity.unit);
  const double bytes = quantity.value * unit;
  if (bytes > 0x1p53) throw std::invalid_argument("it is above the largest size, 8192TiB");
  if (unit == 1 && bytes != std::floor(bytes)) {
    throw std::invalid_argument("a fraction needs a unit, as in 0.5GiB, or 50% for a share");
  }
  return static_cast<Bytes>(std::llround(bytes));
}

std::string print_bytes(Bytes bytes) {
  constexpr std::array kUnits = {"", "KiB", "MiB", "GiB", "TiB"};
  std::size_t unit = 0;
  for (; bytes != 0 && bytes % 1024 == 0 && unit + 1 < kUnits.size(); ++unit) bytes /= 1024;
  return formatted("{}{}", bytes, kUnits.at(unit));
}

Amount parse_amount(std::string_view text) {
  const Quantity quantity =
      parse_quantity(text, "expected a size such as 8GiB, or a share of the device such as 50%");
  if (quantity.unit != "%") return parse_bytes(text);
  if (quantity.value > 100) throw std::invalid_argument("a share cannot be above 100%");
  return Amount::share(quantity.value / 100);
}

std::string print_amount(const Amount& amount) {
  const std::optional<double> share = amount.as_share();
  return share ? formatted("{:.10g}%", *share * 100) : print_bytes(amount.bytes_of(0));
}

Amount parse_large_amount(std::string_view text) {
  const Amount amount = parse_amount(text);
  require_unit_below(text, kMiB, true);
  return amount;
}

Bytes parse_large_bytes(std::string_view text, Bytes least) {
  const Bytes bytes = parse_bytes(text);
  require_unit_below(text, least, false);
  return bytes;
}

std::string print_large_amount(const Amount& amount) {
  const bool lacks_unit = !amount.as_share() && amount.bytes_of(0) % kKiB != 0;
  return print_amount(amount) + (lacks_unit && amount.bytes_of(0) < kMiB ? "B" : "");
}

std::optional<Bytes> size_with_unit(std::string_view text) {
  try {
    if (parse_quantity(text, kSizeExample).unit.empty()) return std::nullopt;
    return parse_bytes(text);
  } catch (const std::invalid_argument&) {
    return std::nullopt;
  }
}

std::chrono::milliseconds parse_duration(std::string_view text) {
  constexpr const char* kExpected = "expected a time with its unit, such as 500ms, 30s or 5min";
  const Quantity quantity = parse_quantity(text, kExpected);
  double unit = 0;
  if (is_one_of(quantity.unit, {"ms", "msec"})) unit = 1;
  if (is_one_of(quantity.unit, {"s", "sec", "secs", "second", "seconds"})) unit = 1e3;
  if (is_one_of(quantity.unit, {"m", "min", "mins", "minute", "minutes"})) unit = 60e3;
  if (is_one_of(quantity.unit, {"h", "hour", "hours"})) unit = 3600e3;
  if (unit == 0) throw std::invalid_argument(kExpected);
  if (quantity.value * unit > 1000 * 3600e3)
    throw std::invalid_argument("it is above the longest time, 1000h");
  return std::chrono::milliseconds(std::llround(quantity.value * unit));
}

std::string print_duration(std::chrono::milliseconds duration) {
  const auto count = duration.count();
  return count % 1000 == 0 ? formatted("{}s", count / 1000) : formatted("{}ms", count);
}

bool parse_switch(std::string_view text) {
  if (is_one_of(text, {"on", "1", "true", "yes", "y"})) return true;
  if (is_one_of(text, {"off", "0", "false", "no", "n"})) return false;
  throw std::invalid_argument("expected on or off");
}

std::string print_switch(bool on) { return on ? "on" : "off"; }

}  // namespace warmpool::settings
