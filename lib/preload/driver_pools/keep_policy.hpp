// How much the default pool of cudaMallocAsync keeps. It is a pure function of sizes.
#pragma once

#include <algorithm>
#include <array>

#include "preload/cache_policy.hpp"

namespace warmpool::preload::driver_pools {

class KeepPolicy {
 public:
  // The pool is looked at whenever the program has asked for this much more.
  static constexpr Bytes kAskedPerReview = Allowance::kSmallCache / 4;
  // Less than this may be in use without the threshold following it.
  static constexpr Bytes kStep = Allowance::kSmallCache / 2;
  // How many rounds make up the `idle-release` time.
  static constexpr int kRounds = 4;

  // Returns the release threshold. The driver compares that with all that the pool has reserved, so
  // it is what is in use, and the same allowance as the preload's own cache has.
  Bytes review(Bytes reserved, Bytes used, Bytes coming) noexcept {
    allowance_.gave_back(left_of(reserved_, reserved));
    reserved_ = reserved;
    peak_ = std::max(peak_, used + coming);
    return round_down(used, kStep) + allowance_.review(reserved);
  }

  // Ends a round, and returns the most that the pool should go on holding. The margin is for the
  // driver's fragments, and for the peaks between two reviews.
  Bytes end_round(bool has_allocated) noexcept {
    std::shift_left(needs_.begin(), needs_.end(), 1);
    needs_.back() = has_allocated ? 2 * peak_ + Allowance::kSmallCache : 0;
    peak_ = 0;
    return std::ranges::max(needs_);
  }

  // After a trim the program earns its allowance anew.
  void forget_allowance() noexcept {
    allowance_ = {};
    reserved_ = 0;
  }

 private:
  Allowance allowance_;
  Bytes reserved_ = 0;  // At the last review.
  Bytes peak_ = 0;      // Of the bytes in use, in this round.
  std::array<Bytes, kRounds> needs_{};
};

}  // namespace warmpool::preload::driver_pools
