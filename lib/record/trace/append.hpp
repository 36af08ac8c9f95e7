// The inline form of `record`, for the pool's hits.
#pragma once

#include <algorithm>

#include "record/trace/recorder.hpp"
#include "record/trace/ring.hpp"

namespace warmpool::recorder {

// The initial-exec model makes this one load, with no call, also from a shared library.
[[gnu::tls_model("initial-exec")]] inline thread_local constinit EventRing* own_ring = nullptr;

// Called for a thread's first event, and then at each half of its ring. Null if it cannot record.
EventRing* make_room() noexcept;

[[gnu::always_inline]] inline void append(const Event& event, Follows follows) noexcept {
  if (!on()) return;
  EventRing* ring = own_ring;
  if (ring == nullptr || ring->head.load(std::memory_order_relaxed) == ring->stop) [[unlikely]] {
    ring = make_room();
    if (ring == nullptr) return;
  }
  const std::uint64_t head = ring->head.load(std::memory_order_relaxed);
  ring->prefetch_after(head);
  ring->slots[head % EventRing::kSlots] = {
      ring->clock.ticks(follows),
      event.address,
      event.bytes,
      event.stream,
      event.label,
      static_cast<std::uint32_t>(std::min<std::uint64_t>(event.took_nanoseconds, UINT32_MAX)),
      event.pool,
      static_cast<std::uint8_t>(event.op)};
  ring->head.store(head + 1, std::memory_order_release);
}

}  // namespace warmpool::recorder
