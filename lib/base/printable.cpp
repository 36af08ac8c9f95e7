#include "base/printable.hpp"

#include <array>
#include <bit>

namespace warmpool {
namespace {

// The length of the UTF-8 character that starts `text`, or 0 if it is broken or a control.
std::size_t printable_length(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text.front());
  if (lead < 0x80) return lead >= 0x20 && lead != 0x7f ? 1 : 0;

  const auto length = static_cast<std::size_t>(std::countl_one(lead));
  if (length < 2 || length > 4 || length > text.size()) return 0;
  char32_t code = lead & (0x7fU >> length);
  for (const char byte : text.substr(1, length - 1)) {
    const auto bits = static_cast<unsigned char>(byte);
    if ((bits & 0xc0U) != 0x80U) return 0;
    code = code << 6U | (bits & 0x3fU);
  }
  // Anything smaller is an overlong form, or one of the controls from U+0080 to U+009F.
  constexpr std::array<char32_t, 3> kSmallest{0xa0, 0x800, 0x10000};
  const bool surrogate = code >= 0xd800 && code <= 0xdfff;
  const bool reorders = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
  return code >= kSmallest[length - 2] && code <= 0x10ffff && !surrogate && !reorders ? length : 0;
}

}  // namespace

std::string printable(std::string_view text) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string result;
  while (!text.empty()) {
    if (const std::size_t length = printable_length(text)) {
      result += text.substr(0, length);
      text.remove_prefix(length);
    } else {
      const auto byte = static_cast<unsigned char>(text.front());
      result += {'\\', 'x', kDigits[byte >> 4U], kDigits[byte & 0xfU]};
      text.remove_prefix(1);
    }
  }
  return result;
}

std::string excerpt(std::string_view text) {
  constexpr std::size_t kLongest = 60;
  return '"' + printable(text.substr(0, kLongest)) + (text.size() > kLongest ? "...\"" : "\"");
}

}  // namespace warmpool
