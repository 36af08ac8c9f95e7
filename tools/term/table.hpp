// Lays out text in columns. The text must have been made printable.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace warmpool::command {

class Table {
 public:
  // A letter for each column: 'l' aligns it left, and 'r' right.
  explicit Table(std::string_view alignments) : alignments_(alignments) {}

  void add(std::vector<std::string> cells) { rows_.push_back(std::move(cells)); }
  [[nodiscard]] std::string text(std::string_view indent = "  ") const;

 private:
  std::string alignments_;
  std::vector<std::vector<std::string>> rows_;
};

// Stands for the width of output that goes to no terminal. Such output is not wrapped.
inline constexpr std::size_t kAnyWidth = 1 << 16;

// Returns how many columns of a terminal the text takes.
std::size_t width_of(std::string_view text);

// Returns the start of `line` that fits so many columns of a terminal.
std::string_view fit(std::string_view line, std::size_t columns);

// Makes the text printable, and puts "..." for what does not fit so many columns.
std::string shortened(std::string_view text, std::size_t columns);

// Breaks a paragraph at spaces into lines of so many columns, and ends it with a newline. The lines
// after the first are indented by two spaces. A word is never split.
std::string wrapped(std::string_view paragraph, std::size_t columns);

std::vector<std::string_view> lines_of(std::string_view text);

// Returns text such as "97.5%", or "-" if `whole` is zero.
std::string percent(std::uint64_t part, std::uint64_t whole);

// Returns a size in at most five columns: "512B", "7.5G" or "140G". The units are powers of 1024.
std::string short_size(std::uint64_t bytes);

// Returns the local time, in a form that `strftime` understands.
std::string clock_text(const char* form);

// Returns text such as "850 ns" or "1.2 ms".
std::string duration_text(std::uint64_t nanoseconds);

}  // namespace warmpool::command
