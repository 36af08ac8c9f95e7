#include "order/lease_policy.hpp"

#include <algorithm>
#include <cmath>

namespace warmpool {
namespace {

// If the whole budget is stranded, the pool's bound still has room for the live bytes and for some
// fragmentation.
constexpr Bytes kLeastBudget = 128 * kMiB;

// Once the peak is within the last tenth of the capacity, there are no leases. Before that, the
// leases take a quarter of what is left.
constexpr Bytes kFencedShareOfCapacity = 10;
constexpr Bytes kLeasedShareOfRoom = 4;

// Any stream may keep this fraction of the peak. Streams that take turns with one working set then
// reserve little more than that set.
constexpr Bytes kShareOfPeak = 32;

// A stream may also keep this many frees. A stream that passes large blocks on to others reuses
// nothing, and would otherwise fence each one.
constexpr Bytes kFewFrees = 3;

// `compact` cannot move what other streams have left unfenced, so their leases share a hundredth
// of the peak. Each may have enough to pass a frame through its thread's cache.
constexpr Bytes kCompactShareOfPeak = 100;
constexpr Bytes kCompactLease = 24 * kMiB;

// The part that is kept for older streams halves each time that the age grows eightfold.
Bytes kept_for_older_streams(Bytes budget, std::uint64_t age) {
  const double reviews = std::max(1.0, 2.0 * static_cast<double>(age) / kFencesPerReview);
  return static_cast<Bytes>(static_cast<double>(budget) / std::cbrt(reviews));
}

}  // namespace

Bytes lease_budget(Bytes peak_live) noexcept { return kLeastBudget + peak_live / 4 * 3; }

Bytes lease_room(Bytes peak_live, Bytes capacity) noexcept {
  return left_of(capacity - capacity / kFencedShareOfCapacity, peak_live) / kLeasedShareOfRoom;
}

Bytes lease_share(const LeaseRules& rules, const LeaseTerms& terms, std::uint64_t age) noexcept {
  const Bytes streams = std::max<Bytes>(terms.streams, 1);
  const Bytes open_to_it =
      left_of(terms.budget, terms.stranded + kept_for_older_streams(terms.budget, age));
  Bytes share = std::min(open_to_it / streams, rules.largest);
  if (rules.compact && (streams > 1 || terms.stranded != 0)) {
    const Bytes rest = left_of(terms.peak_live / kCompactShareOfPeak, terms.stranded);
    share = std::min(share, std::max(rest / streams, kCompactLease));
  }
  return round_down(share, kUnit);
}

Bytes next_lease(const LeaseRules& rules, const LeaseTerms& terms,
                 const LeaseHistory& history) noexcept {
  const Bytes share = lease_share(rules, terms, history.age);
  Bytes lease = history.lease;
  const bool reuses = history.surrendered < history.fenced / 8 &&
                      history.surrendered + history.free_bytes < history.fenced / 2;
  const bool fences_often = history.frees < rules.frees_per_fence * kFencesPerReview;
  if (history.surrendered >= history.fenced / 4) {
    lease /= 2;
  } else if (reuses && fences_often) {
    lease = 2 * std::max(lease, history.largest_fence);
  }
  const Bytes mean_free = history.fenced / std::max<Bytes>(history.frees, 1);
  const Bytes modest = std::max(terms.peak_live / kShareOfPeak, kFewFrees * mean_free);
  const Bytes least = std::max(rules.first, std::min(modest, share / 3));
  return std::min(std::max(lease, least), share);
}

}  // namespace warmpool
