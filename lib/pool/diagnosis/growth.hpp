// Finds whether a holder keeps growing, from its live bytes over time.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace warmpool::diagnosis {

// A holder's live bytes at one time, or their lowest over a short time.
struct Level {
  std::uint64_t nanoseconds = 0;
  std::uint64_t bytes = 0;
};

// By how much a holder's floor has risen, and in what time. Neither figure is zero.
struct Growth {
  std::uint64_t bytes = 0;
  std::uint64_t nanoseconds = 0;

  [[nodiscard]] double bytes_per_second() const noexcept {
    return nanoseconds == 0 ? 0
                            : static_cast<double>(bytes) * 1e9 / static_cast<double>(nanoseconds);
  }
};

// A shorter rise is usually a program's start, or one step of its work.
inline constexpr std::uint64_t kShortestGrowth = 3'000'000'000;

// Looks for the longest stretch, ending at the last level, in which the floor of the levels rises
// steadily to a height that it never had before. So memory that comes and goes with each step of
// work does not count, and neither does a rise that has ended. `levels` are in order of time.
std::optional<Growth> find_growth(std::span<const Level> levels,
                                  std::uint64_t shortest = kShortestGrowth);

// The levels of a holder for `find_growth`. Older ones are thinned to their lowest, so that a
// year's levels take a few KiB.
class History {
 public:
  void add(Level level);
  [[nodiscard]] std::span<const Level> levels() const noexcept { return levels_; }

 private:
  std::vector<Level> levels_;
  std::size_t thin_at_ = 0;
};

}  // namespace warmpool::diagnosis
