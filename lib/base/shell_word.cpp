#include "base/shell_word.hpp"

#include <algorithm>

#include "base/printable.hpp"

namespace warmpool {

std::string shell_word(const std::string& text) {
  return shell_argument(text.starts_with('-') ? "./" + text : text);
}

std::string shell_argument(const std::string& text) {
  const auto is_plain = [](char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '+' && c <= ':') || c == '_';
  };
  if (!text.empty() && std::ranges::all_of(text, is_plain)) return text;
  const bool needs_escapes = printable(text) != text;
  std::string word;
  for (const char c : text) {
    if (needs_escapes && (c == '\\' || c == '\'')) word += '\\';
    word += !needs_escapes && c == '\'' ? "'\\''" : std::string(1, c);
  }
  return (needs_escapes ? "$'" : "'") + printable(word) + "'";
}

}  // namespace warmpool
