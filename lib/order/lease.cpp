#include "order/lease.hpp"

#include <utility>

namespace warmpool {
namespace {

// A stream that the program vouches for counts as this old, which opens half of the budget to it.
constexpr std::uint64_t kTrustedAge = 4 * kFencesPerReview;

}  // namespace

LeaseTerms Budget::terms() const noexcept {
  return {peak_live(), total(), stranded_.load(std::memory_order_relaxed),
          streams_.load(std::memory_order_relaxed)};
}

Bytes Budget::acquire(Bytes wanted) noexcept {
  Bytes used = used_.load(std::memory_order_relaxed);
  Bytes given = 0;
  do {
    given = std::min(wanted, left_of(total(), used));
  } while (given != 0 &&
           !used_.compare_exchange_weak(used, used + given, std::memory_order_relaxed));
  return given;
}

void Lease::renew(Bytes fenced, Bytes free_bytes, std::uint64_t frees) noexcept {
  history_.fenced += fenced;
  history_.largest_fence = std::max(history_.largest_fence, fenced);
  if (++history_.age % kFencesPerReview == 0) {
    history_.frees = frees - std::exchange(frees_at_review_, frees);
    history_.free_bytes = free_bytes;
    history_ = {.lease = next_lease(budget_.rules, budget_.terms(), history_), .age = history_.age};
  }
  cut_to(earned(), 0);
  top_up();
}

void Lease::top_up() noexcept {
  if (const Bytes lacking = left_of(earned(), granted_ + lent_)) {
    granted_ += budget_.acquire(lacking);
  }
}

void Lease::skip_probation() noexcept {
  if (history_.age >= kTrustedAge) return;
  history_.age = kTrustedAge;
  const Bytes share = lease_share(budget_.rules, budget_.terms(), history_.age);
  history_.lease = std::max(earned(), std::min(budget_.rules.first, share));
  top_up();
}

void Lease::cut_to_share(Bytes unfenced) noexcept {
  history_.lease = std::min(earned(), lease_share(budget_.rules, budget_.terms(), history_.age));
  cut_to(earned(), unfenced);
}

void Lease::cut_to(Bytes most, Bytes unfenced) noexcept {
  const Bytes excess = left_of(granted_, std::max(left_of(most, lent_), unfenced));
  if (excess == 0) return;
  budget_.release(excess);
  granted_ -= excess;
}

void Lease::end(Bytes unfenced) noexcept {
  suspend(unfenced);
  history_ = {};
}

}  // namespace warmpool
