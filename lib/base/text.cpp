#include "base/text.hpp"

#include <array>
#include <cmath>

namespace warmpool {

std::string format_arguments(fmt::string_view pattern, fmt::format_args arguments) {
  return fmt::vformat(pattern, arguments);
}

namespace {

std::string size_text(Bytes bytes, bool rounds_up) {
  if (bytes < kKiB) return formatted("{} B", bytes);
  constexpr std::array kNames = {"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  double value = static_cast<double>(bytes) / 1024;
  std::size_t name = 0;
  for (; value >= 1024; ++name) value /= 1024;
  return formatted("{:.1f} {}", rounds_up ? std::ceil(value * 10) / 10 : value, kNames.at(name));
}

}  // namespace

std::string to_text(Bytes bytes) { return size_text(bytes, false); }
std::string to_text_rounded_up(Bytes bytes) { return size_text(bytes, true); }

std::string to_text(Address address) { return formatted("{:#x}", number(address)); }

std::string count_of(std::size_t count, const char* noun) {
  return formatted("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace warmpool
