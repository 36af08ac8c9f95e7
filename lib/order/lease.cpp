#include "order/lease.hpp"

#include <algorithm>
#include <utility>

namespace warmpool {
namespace {

constexpr unsigned kFencesPerReview = 32;
constexpr Bytes kFirstEarnedLease = 4 * kMiB;
constexpr Bytes kFirstPacedLease = 256 * kKiB;
// A fence and its query cost up to 15 us when many threads make them.
constexpr std::chrono::microseconds kCloseFences{50};
constexpr std::chrono::microseconds kDistantFences{1000};
// Streams that take turns with one working set then reserve little more than that set.
constexpr Bytes kShareOfPool = 32;
constexpr Bytes kBlocksPerHandOff = 16;
// `compact` cannot move what other streams have left unfenced, so their leases share a hundredth
// of the pool. Each may have enough to pass a frame through its thread's cache.
constexpr Bytes kCompactShareOfPool = 100;
constexpr Bytes kCompactLease = 24 * kMiB;

}  // namespace

void Budget::set_total(Bytes total) noexcept {
  const Bytes before = total_.exchange(total, std::memory_order_relaxed);
  available_.fetch_add(static_cast<std::int64_t>(total - before), std::memory_order_relaxed);
}

Bytes Budget::first_lease() const noexcept {
  return std::min(leases_ == Leases::paced ? kFirstPacedLease : kFirstEarnedLease, largest_lease_);
}

Bytes Budget::used() const noexcept {
  const std::int64_t available = available_.load(std::memory_order_relaxed);
  return static_cast<Bytes>(
      std::max<std::int64_t>(static_cast<std::int64_t>(total()) - available, 0));
}

Bytes Budget::acquire(Bytes wanted) noexcept {
  std::int64_t available = available_.load(std::memory_order_relaxed);
  std::int64_t given = 0;
  do {
    given = std::min(available, static_cast<std::int64_t>(wanted));
    if (given <= 0) return 0;
  } while (
      !available_.compare_exchange_weak(available, available - given, std::memory_order_relaxed));
  return static_cast<Bytes>(given);
}

void Budget::release(Bytes bytes) noexcept {
  available_.fetch_add(static_cast<std::int64_t>(bytes), std::memory_order_relaxed);
}

void Budget::charge_for_orphan(Bytes bytes) noexcept {
  available_.fetch_sub(static_cast<std::int64_t>(bytes), std::memory_order_relaxed);
  orphans_.fetch_add(1, std::memory_order_relaxed);
}

unsigned Budget::probation() const noexcept {
  return kFencesPerReview << std::min<std::uint64_t>(orphans_.load(std::memory_order_relaxed) / 8,
                                                     7);
}

bool Lease::renew(const Renewal& renewal) noexcept {
  fenced_ += renewal.fenced;
  largest_fence_ = std::max(largest_fence_, renewal.fenced);
  const bool due = --fences_to_review_ == 0;
  if (due) review(renewal);
  settle();
  return due && granted_ < wanted_;
}

void Lease::review(const Renewal& renewal) noexcept {
  const Pace pace = measure_pace();
  if (budget_.leases() == Leases::paced) {
    if (pace == Pace::close) wanted_ = std::max(wanted_, 2 * largest_fence_);
    if (pace == Pace::distant) wanted_ = 0;
  } else {
    review_hand_off(renewal, pace);
    const bool reuses_its_own = left_of(fenced_, surrendered_ + renewal.free_bytes) > fenced_ / 2;
    if (reuses_its_own) wanted_ = std::max(wanted_, 2 * largest_fence_);
    wanted_ = std::max(wanted_, renewal.pool_bytes / kShareOfPool);
    if (const Bytes others = left_of(budget_.used(), granted_ + lent_);
        renewal.compact && others != 0) {
      const Bytes rest = left_of(renewal.pool_bytes / kCompactShareOfPool, others);
      wanted_ = std::min(wanted_, std::max(rest, kCompactLease));
    }
  }
  wanted_ = std::clamp(wanted_, budget_.first_lease(), budget_.largest_lease());
  fences_to_review_ = kFencesPerReview;
  fenced_ = largest_fence_ = surrendered_ = 0;
}

Lease::Pace Lease::measure_pace() noexcept {
  const auto now = std::chrono::steady_clock::now();
  const auto between_fences = (now - std::exchange(reviewed_, now)) / kFencesPerReview;
  if (between_fences < kCloseFences) return Pace::close;
  return between_fences > kDistantFences ? Pace::distant : Pace::steady;
}

void Lease::review_hand_off(const Renewal& renewal, Pace pace) noexcept {
  const std::uint64_t takes = renewal.takes - std::exchange(takes_at_review_, renewal.takes);
  const std::uint64_t puts = renewal.puts - std::exchange(puts_at_review_, renewal.puts);
  if (takes != 0 || puts == 0 || pace == Pace::distant) {
    if (std::exchange(hands_off_, false)) wanted_ = 0;
  } else if (pace == Pace::close) {
    // The free that passes the lease completes the batch.
    const Bytes batch = fenced_ / puts * (kBlocksPerHandOff - 1);
    wanted_ = std::max(wanted_, std::min({2 * largest_fence_, batch, renewal.most_for_hand_off}));
    hands_off_ = renewal.most_for_hand_off != 0;
  }
  if (hands_off_) wanted_ = std::min(wanted_, renewal.most_for_hand_off);
}

void Lease::settle() noexcept {
  const Bytes due = std::min(wanted_, left_of(budget_.share(), lent_));
  if (granted_ < due) {
    granted_ += budget_.acquire(due - granted_);
  } else if (granted_ > due) {
    budget_.release(granted_ - due);
    granted_ = due;
  }
}

void Lease::skip_probation() noexcept {
  if (is_earned()) return;
  wanted_ = budget_.first_lease();
  fences_to_review_ = kFencesPerReview;
  settle();
}

void Lease::cut_to(Bytes most, Bytes unfenced) noexcept {
  const Bytes excess = left_of(granted_, std::max(left_of(most, lent_), unfenced));
  budget_.release(excess);
  granted_ -= excess;
}

void Lease::end() noexcept {
  cut_to(0, 0);
  wanted_ = 0;
  hands_off_ = false;
  fences_to_review_ = budget_.probation();
}

}  // namespace warmpool
