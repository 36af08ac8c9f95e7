// Live blocks of random sizes, and their replacement in a random order.
#pragma once

#include <cstddef>
#include <cstdint>
#include <random>
#include <vector>

#include "harness/allocator.hpp"

namespace warmpool::bench {

inline constexpr std::size_t kKiB = std::size_t{1} << 10;
inline constexpr std::size_t kMiB = std::size_t{1} << 20;
inline constexpr std::size_t kGiB = std::size_t{1} << 30;

/// Sizes that are log-uniform between two bounds, which may be equal.
struct Sizes {
  std::size_t least;
  std::size_t most;

  [[nodiscard]] std::size_t draw(std::mt19937_64& random) const;
  [[nodiscard]] std::size_t mean() const;
};

inline constexpr Sizes kMixedSizes{256, 16 * kMiB};
inline constexpr std::size_t kMixedLiveBlocks = 128;

struct Replacement {
  std::uint32_t slot;
  std::uint32_t bytes;
};

/// Every random number is drawn outside `fill` and `replace`, so that those can be timed. The same
/// seed gives every allocator the same requests.
class WorkingSet {
 public:
  WorkingSet(Lane& lane, Sizes sizes, std::size_t capacity, std::uint64_t seed);

  /// Allocates until `count` blocks are live.
  void fill(std::size_t count);

  /// Draws `count` replacements among the blocks that are live now, or only the first `among`.
  void plan(std::size_t count, std::size_t among = SIZE_MAX);

  /// Frees a block and allocates another, `count` times, from the plan's start and round again.
  void replace(std::size_t count);

  /// The bytes that would be live after each replacement, in two rounds of the plan from now.
  [[nodiscard]] std::vector<std::size_t> planned_live_bytes() const;

  void clear();

 private:
  struct Slot {
    void* block;
    std::size_t bytes;
  };

  Lane& lane_;
  Sizes sizes_;
  std::mt19937_64 random_;
  std::vector<Slot> slots_;
  std::size_t live_ = 0;
  std::vector<Replacement> plan_;
};

}  // namespace warmpool::bench
