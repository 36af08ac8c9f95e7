#include "term/charts.hpp"

#include <algorithm>
#include <cmath>

#include "base/units.hpp"

namespace warmpool::command {
namespace {

// Returns how many of so many steps `part` fills.
std::size_t steps_for(std::uint64_t part, std::uint64_t whole, std::size_t steps) {
  if (whole == 0) return 0;
  const double share = std::min(1.0, static_cast<double>(part) / static_cast<double>(whole));
  return static_cast<std::size_t>(std::lround(share * static_cast<double>(steps)));
}

}  // namespace

StyledLine bar(const BarParts& parts, std::size_t columns, const Glyphs& glyphs) {
  StyledLine line;
  std::size_t filled = 0;
  const auto fill_to = [&](std::size_t end, std::string_view glyph, Style style) {
    std::string text;
    for (; filled < end; ++filled) text += glyph;
    line.add(std::move(text), style);
  };
  const auto end_of = [&](std::uint64_t bytes) { return steps_for(bytes, parts.total, columns); };
  fill_to(end_of(parts.live), glyphs.live, Style::live);
  fill_to(end_of(parts.live + parts.cached), glyphs.cached, Style::cached);
  fill_to(end_of(parts.live + parts.cached + parts.outside), glyphs.outside, Style::outside);
  fill_to(columns, glyphs.free, Style::faint);
  return line;
}

std::vector<std::string> chart(const Samples& samples, const ChartFrame& frame,
                               const Glyphs& glyphs) {
  std::vector<std::string> rows(frame.rows,
                                std::string(left_of(frame.columns, samples.size()), ' '));
  for (std::size_t i = left_of(samples.size(), frame.columns); i < samples.size(); ++i) {
    const std::size_t height = steps_for(left_of(samples[i], frame.bottom),
                                         left_of(frame.top, frame.bottom), 8 * frame.rows);
    // The lowest mark tells a small sample from a time that has none.
    const std::size_t eighths = std::max<std::size_t>(height, 1);
    for (std::size_t row = 0; row < frame.rows; ++row) {
      const std::size_t below = 8 * (frame.rows - 1 - row);
      rows[row] += glyphs.eighths.at(std::min<std::size_t>(left_of(eighths, below), 8));
    }
  }
  return rows;
}

std::string trend(const Samples& samples, std::size_t columns, const Glyphs& glyphs) {
  if (samples.empty() || columns == 0) return std::string(columns, ' ');
  constexpr std::size_t kMostCovered = 64;
  const std::size_t each = (std::min(samples.size(), kMostCovered) + columns - 1) / columns;
  Samples floors;
  for (std::size_t end = samples.size(); end >= each && floors.size() < columns; end -= each) {
    const auto last = samples.begin() + static_cast<std::ptrdiff_t>(end);
    floors.push_front(*std::min_element(last - static_cast<std::ptrdiff_t>(each), last));
  }
  const auto range = std::minmax_element(floors.begin(), floors.end());
  // A change of under a twentieth does not fill the row, so that noise does not look like growth.
  const std::uint64_t top = std::max(*range.second, *range.first + *range.first / 20);
  return chart(floors, {*range.first, top, columns, 1}, glyphs).front();
}

}  // namespace warmpool::command
