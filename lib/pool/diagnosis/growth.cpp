#include "pool/diagnosis/growth.hpp"

#include <algorithm>
#include <array>

#include "base/units.hpp"

namespace warmpool::diagnosis {
namespace {

// A stretch is cut into this many windows, and each window's lowest level is its floor.
constexpr std::uint64_t kWindows = 6;
constexpr std::size_t kFewestLevels = 2 * kWindows;
// A rise is steady if no step between floors is this many times above or below the mean step.
constexpr std::uint64_t kMostUnevenness = 4;
constexpr Bytes kLeastGrowth = kMiB;
// A History leaves no gap wider than this share of the gap's age, so that no window is empty.
constexpr std::uint64_t kLevelsPerAge = 16;

// Takes from the end of `levels` those that are later than `begin`, and gives their lowest.
std::optional<std::uint64_t> take_floor(std::span<const Level>& levels, std::uint64_t begin) {
  std::optional<std::uint64_t> floor;
  while (!levels.empty() && levels.back().nanoseconds > begin) {
    floor = std::min(floor.value_or(UINT64_MAX), levels.back().bytes);
    levels = levels.first(levels.size() - 1);
  }
  return floor;
}

std::uint64_t highest_floor(std::span<const Level> levels, std::uint64_t window) {
  std::uint64_t highest = 0;
  while (!levels.empty()) {
    const auto floor = take_floor(levels, left_of(levels.back().nanoseconds, window));
    if (!floor) break;
    highest = std::max(highest, *floor);
  }
  return highest;
}

std::optional<Growth> growth_in_windows_of(std::uint64_t window, std::span<const Level> levels) {
  const std::uint64_t end = levels.back().nanoseconds;
  std::span<const Level> earlier = levels;
  std::array<std::uint64_t, kWindows> floors{};  // The latest first.
  for (std::size_t i = 0; i < kWindows; ++i) {
    const auto floor = take_floor(earlier, end - (i + 1) * window);
    if (!floor || (i != 0 && *floor >= floors[i - 1])) return std::nullopt;
    floors[i] = *floor;
  }
  const std::uint64_t rise = floors.front() - floors.back();
  if (rise < kLeastGrowth || levels.size() - earlier.size() < kFewestLevels) return std::nullopt;
  const std::uint64_t mean = rise / (kWindows - 1);
  for (std::size_t i = 1; i < kWindows; ++i) {
    const std::uint64_t step = floors[i - 1] - floors[i];
    if (step < mean / kMostUnevenness || step > mean * (kMostUnevenness - 1)) return std::nullopt;
  }
  // A cache that fills and is emptied again rises steadily too, but only to where it has been.
  if (left_of(floors.front(), highest_floor(earlier, window)) < 2 * mean) return std::nullopt;
  // The oldest window may reach back before the rise began, or into the program's start.
  return Growth{floors.front() - floors[kWindows - 2], (kWindows - 2) * window};
}

}  // namespace

std::optional<Growth> find_growth(std::span<const Level> levels, std::uint64_t shortest) {
  if (levels.size() < kFewestLevels) return std::nullopt;
  const std::uint64_t whole = levels.back().nanoseconds - levels.front().nanoseconds;
  for (std::uint64_t window = whole / kWindows; window != 0 && window * kWindows >= shortest;
       window -= window / 5 + 1) {
    if (const auto growth = growth_in_windows_of(window, levels)) return growth;
  }
  return std::nullopt;
}

void History::add(Level level) {
  levels_.push_back(level);
  if (levels_.size() < thin_at_) return;
  // Of two neighbours the higher goes, if the levels around them are close enough.
  std::size_t kept = 0;
  for (std::size_t next = 1; next < levels_.size(); ++next) {
    const bool is_inside = kept != 0 && next + 1 < levels_.size();
    if (is_inside && levels_[next + 1].nanoseconds - levels_[kept - 1].nanoseconds <=
                         (level.nanoseconds - levels_[next + 1].nanoseconds) / kLevelsPerAge) {
      if (levels_[next].bytes < levels_[kept].bytes) levels_[kept] = levels_[next];
    } else {
      levels_[++kept] = levels_[next];
    }
  }
  levels_.resize(kept + 1);
  thin_at_ = levels_.size() + kLevelsPerAge;
}

}  // namespace warmpool::diagnosis
