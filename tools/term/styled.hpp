// Lines of text with colours. The text must have been made printable.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace warmpool::command {

enum class Style { plain, faint, strong, heading, live, cached, outside, warning, alarm };

struct StyledText {
  std::string text;
  Style style = Style::plain;
};

class StyledLine {
 public:
  StyledLine() = default;
  explicit StyledLine(std::string text, Style style = Style::plain) { add(std::move(text), style); }

  StyledLine& add(std::string text, Style style = Style::plain);
  StyledLine& add(const StyledLine& more);
  // Adds spaces until the line is so wide.
  StyledLine& pad_to(std::size_t columns, Style style = Style::plain);

  [[nodiscard]] const std::vector<StyledText>& parts() const { return parts_; }
  [[nodiscard]] std::size_t width() const { return width_; }
  // Returns the line without its colours and its trailing spaces.
  [[nodiscard]] std::string text() const;

  bool selected = false;

 private:
  std::vector<StyledText> parts_;
  std::size_t width_ = 0;
};

using StyledLines = std::vector<StyledLine>;

// Appends the lines of `text`. A line that is wider than `columns` continues on the next.
void append_text(StyledLines& lines, std::string_view text, std::size_t columns,
                 Style style = Style::plain);

std::string plain_text(const StyledLines& lines);

}  // namespace warmpool::command
