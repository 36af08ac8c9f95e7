// Bars and charts made of characters.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <string_view>

#include "term/styled.hpp"

namespace warmpool::command {

// Each part of a bar has a character of its own, so that the bar can be read without colour.
struct Glyphs {
  std::string_view live;
  std::string_view cached;
  std::string_view outside;
  std::string_view free;
  std::array<std::string_view, 9> eighths;  // A cell that is filled from below.
};

inline constexpr Glyphs kBlockGlyphs{
    "█", "▒", "░", "·", {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"}};
inline constexpr Glyphs kAsciiGlyphs{
    "#", "+", "=", ".", {" ", "_", "_", ".", "-", "-", "=", "=", "#"}};

struct BarParts {
  std::uint64_t live = 0;
  std::uint64_t cached = 0;
  std::uint64_t outside = 0;
  std::uint64_t total = 0;
};

// The line is exactly `columns` wide, even if the parts exceed the total.
StyledLine bar(const BarParts& parts, std::size_t columns, const Glyphs& glyphs);

// The oldest sample comes first.
using Samples = std::deque<std::uint64_t>;

struct ChartFrame {
  std::uint64_t bottom = 0;
  std::uint64_t top = 0;
  std::size_t columns = 0;
  std::size_t rows = 1;
};

// Gives a column to each of the newest samples, with the newest at the right edge. Returns the rows
// from the top down.
std::vector<std::string> chart(const Samples& samples, const ChartFrame& frame,
                               const Glyphs& glyphs);

// A chart of one row, which is scaled to show how the samples change and not how large they are. It
// covers about 64 samples. A column is the lowest of its share, so that memory which comes and goes
// does not hide a leak.
std::string trend(const Samples& samples, std::size_t columns, const Glyphs& glyphs);

}  // namespace warmpool::command
