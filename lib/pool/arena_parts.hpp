#pragma once

#include <algorithm>
#include <atomic>

#include "heap/block_map.hpp"
#include "heap/span_heap.hpp"
#include "memory/footprint.hpp"
#include "order/events.hpp"
#include "order/lease.hpp"
#include "pool/kinds.hpp"

namespace warmpool {

inline constexpr Bytes kSmallestHole = 16 * kMiB;

// What all the tiers of one arena use. Each part does its own locking.
struct ArenaParts {
  // The settings are from `settings_for`.
  ArenaParts(const driver::Context& its_context, const KindTraits& its_kind, Settings its_settings,
             std::shared_ptr<Account> account, Quota* quota);

  // For a limit or another amount, which may be a share.
  [[nodiscard]] Bytes bytes_of(const std::optional<Amount>& amount) const noexcept {
    return amount ? amount->bytes_of(total_bytes(kind.home, context)) : Footprint::kNoLimit;
  }

  const driver::Context context;
  const KindTraits& kind;
  const Settings settings;
  const Bytes most_unfenced;
  Fit fit = Fit::split;  // The backing's, once the arena is open.
  BlockMap blocks;
  alignas(64) Footprint footprint;
  Events events;
  Budget budget;

  [[nodiscard]] Bytes room_for_leases() const noexcept {
    return lease_room(std::min(footprint.peaks->live(), footprint.peak()), footprint.capacity());
  }

  // What warm-up has reserved. Only `trim` and the limit go below it. Relaxed: it guards no data.
  std::atomic<Bytes> warm_bytes = 0;
  [[nodiscard]] Bytes warm() const noexcept { return warm_bytes.load(std::memory_order_relaxed); }

  // Note [Holes in slabs]: a thread takes pinned memory from its own heap first. There a block that
  // stays can split a large free slab in every round, and the pool grows by another. Once the pool
  // has grown beside such a hole, a large span is split only if it is the best fit among the
  // thread's spans and the shared ones. Relaxed: a hint.
  std::atomic<bool> has_holes = false;
  [[nodiscard]] bool would_make_hole(const SpanHeap& own, Bytes size) const noexcept {
    if (!has_holes.load(std::memory_order_relaxed)) return false;
    const Span* span = own.find({size});
    return span != nullptr && span->extent.size - size >= std::max(size, kSmallestHole);
  }

  // Note [Repeating addresses]: torch.compile replays a CUDA graph only if its tensors are where
  // they were when it was recorded. A thread cache hands small blocks out in another order in each
  // round, while best fit gives the same calls the same places. So once PyTorch uses the pool,
  // small blocks skip the thread caches. Relaxed: it guards no data.
  std::atomic<bool> repeats_addresses = false;

  // Some freed memory may get no fence soon, so the next wait for the device should be used to
  // finish every stream. Relaxed: it is a hint.
  std::atomic<bool> wait_would_help = false;
};

}  // namespace warmpool
