#pragma once

#include <algorithm>
#include <atomic>

#include "heap/block_map.hpp"
#include "heap/span_heap.hpp"
#include "memory/footprint.hpp"
#include "order/events.hpp"
#include "order/lease.hpp"
#include "warmpool/settings.hpp"

namespace warmpool {

inline Bytes limit_in_bytes(const std::optional<Amount>& limit, const driver::Context& context) {
  return limit ? limit->bytes_of(context.device_bytes) : Footprint::kNoLimit;
}

inline constexpr Bytes kSmallestHole = 16 * kMiB;

inline LeaseRules lease_rules_for(const Settings& settings, const Memory& memory) {
  // Unfinished pinned memory serves nobody, so each byte of such a lease is one more byte pinned.
  if (memory.is_pinned())
    return {.first = 256 * kKiB, .largest = 64 * kMiB, .frees_per_fence = 128};
  // The background thread cannot fence, so what a stream leaves unfenced is never idle to it.
  return {.first = 4 * kMiB,
          .largest = settings.idle_release ? 32 * kMiB : Footprint::kNoLimit,
          .frees_per_fence = 1024,
          .compact = settings.compact};
}

// What all the tiers of one arena use. Each part does its own locking.
struct ArenaParts {
  ArenaParts(const driver::Context& its_context, const Settings& its_settings, Memory its_memory)
      : context(its_context),
        settings(its_settings),
        memory(std::move(its_memory)),
        footprint(context, memory, limit_in_bytes(settings.limit, context),
                  settings.headroom.bytes_of(context.device_bytes)),
        events(context),
        budget(lease_rules_for(settings, memory),
               settings.unfenced_budget.bytes_of(context.device_bytes)) {}

  const driver::Context context;
  const Settings settings;
  const Memory memory;
  Fit fit = Fit::split;  // Set while the arena is made.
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
  // stays can split a large free slab in every round, and the pool grows by another. Once it has
  // grown beside such a hole, large spans are split only as the best fit of all. Relaxed: a hint.
  std::atomic<bool> has_holes = false;
  [[nodiscard]] bool would_make_hole(const SpanHeap& own, Bytes size) const noexcept {
    if (!has_holes.load(std::memory_order_relaxed)) return false;
    const Span* span = own.find({size});
    return span != nullptr && span->extent.size - size >= std::max(size, kSmallestHole);
  }

  // Some freed memory may get no fence soon, so the next wait for the device should be used to
  // finish every stream. Relaxed: it is a hint.
  std::atomic<bool> wait_would_help = false;
};

}  // namespace warmpool
