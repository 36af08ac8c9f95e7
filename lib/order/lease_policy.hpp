// How much freed memory a stream may keep without a fence. It is a pure function of counts, so a
// replay decides as the recorded run did.
//
// Note [Leases]: unfenced memory serves no other stream, and a stream's handle cannot be fenced
// once the call that passed it has returned. What a stream leaves unfenced when it falls idle or
// dies is therefore stranded. Three rules keep that small:
//   - all leases together stay within a budget that follows the peak of live bytes;
//   - a lease grows only while its stream reuses what it has fenced, since those fences were
//     wasted, and it shrinks when other streams need that memory;
//   - a part of the budget is kept for streams older than this one. However many streams die
//     young, one that outlives them finds that part unused.
#pragma once

#include <cstdint>

#include "base/units.hpp"

namespace warmpool {

// A stream's lease is reviewed after this many fences. Before its first review it has none.
inline constexpr std::uint64_t kFencesPerReview = 32;

// What differs between kinds of memory and between settings.
struct LeaseRules {
  Bytes first = 0;
  Bytes largest = 0;
  // A lease stops growing once a fence covers this many frees.
  std::uint64_t frees_per_fence = 0;
  bool compact = false;
};

// The state of the pool.
struct LeaseTerms {
  Bytes peak_live = 0;
  Bytes budget = 0;
  Bytes stranded = 0;       // Unfenced on streams that are idle or dead.
  std::size_t streams = 1;  // The streams that have freed something lately.
};

// What a stream has done since its last review.
struct LeaseHistory {
  Bytes lease = 0;
  std::uint64_t age = 0;  // In fences, over the stream's whole life.
  std::uint64_t frees = 0;
  Bytes fenced = 0;
  Bytes largest_fence = 0;
  Bytes surrendered = 0;  // What other streams have taken from it.
  Bytes free_bytes = 0;   // What lies in its heap now.
};

// The budget for all leases, unless a setting lowers it.
Bytes lease_budget(Bytes peak_live) noexcept;

// What the leases may take of a pool that can reserve at most `capacity`. A request that needs
// unfenced memory must wait for the whole device, so near the capacity every free is fenced.
Bytes lease_room(Bytes peak_live, Bytes capacity) noexcept;

// The most that a stream of this age may hold.
Bytes lease_share(const LeaseRules& rules, const LeaseTerms& terms, std::uint64_t age) noexcept;

Bytes next_lease(const LeaseRules& rules, const LeaseTerms& terms,
                 const LeaseHistory& history) noexcept;

}  // namespace warmpool
