#include "term/styled.hpp"

#include <algorithm>

#include "base/units.hpp"
#include "term/table.hpp"

namespace warmpool::command {

StyledLine& StyledLine::add(std::string text, Style style) {
  width_ += width_of(text);
  parts_.push_back({std::move(text), style});
  return *this;
}

StyledLine& StyledLine::add(const StyledLine& more) {
  parts_.insert(parts_.end(), more.parts_.begin(), more.parts_.end());
  width_ += more.width_;
  return *this;
}

StyledLine& StyledLine::pad_to(std::size_t columns, Style style) {
  return add(std::string(left_of(columns, width_), ' '), style);
}

std::string StyledLine::text() const {
  std::string text;
  for (const StyledText& part : parts_) text += part.text;
  return text.erase(text.find_last_not_of(' ') + 1);
}

void append_text(StyledLines& lines, std::string_view text, std::size_t columns, Style style) {
  // The widest character takes two columns, and each piece must have at least one character.
  const std::size_t most = std::max<std::size_t>(columns, 2);
  for (std::string_view line : lines_of(text)) {
    do {
      const std::string_view piece = fit(line, most);
      lines.emplace_back(std::string(piece), style);
      line.remove_prefix(piece.size());
    } while (!line.empty());
  }
}

std::string plain_text(const StyledLines& lines) {
  std::string text;
  for (const StyledLine& line : lines) text.append(line.text()).append(1, '\n');
  return text;
}

}  // namespace warmpool::command
