// One thread's events on their way to the file.
#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>

#include "record/trace/blocks.hpp"

namespace warmpool::recorder {

// Its thread adds at `head`, with no lock. Whoever holds `draining` takes from `tail`.
struct EventRing {
  static constexpr std::uint64_t kSlots = 8192;

  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): see `slots`.
  explicit EventRing(const Clock& its_clock) : clock(its_clock) {}

  // The drainer's core read the slots last, so a store to one would wait for that core's cache.
  void prefetch_after(std::uint64_t position) const noexcept {
    const RawEvent& slot = slots[(position + 16) % kSlots];
#if defined(__x86_64__)
    // For any x86-64, the built-in would ask for the line only to read it.
    asm("prefetchw %0" : : "m"(slot));
#else
    __builtin_prefetch(&slot, 1);
#endif
  }

  // Its release pairs with the drainer's load.
  alignas(128) std::atomic<std::uint64_t> head = 0;
  std::uint64_t stop = 0;  // At this head the thread looks at the tail again.
  const Clock clock;       // A copy of the process's clock, on a cache line that is at hand.

  // Its release pairs with the thread's load, which lets it use the slots again.
  alignas(128) std::atomic<std::uint64_t> tail = 0;
  std::mutex draining;
  EventEncoder encoder;      // What has left the slots, and is not yet a block.
  std::uint32_t thread = 0;  // Set while slots and encoder are empty, so `head` publishes it.

  // NOLINTNEXTLINE(modernize-avoid-c-arrays): left uninitialised, so unused slots take no memory.
  alignas(128) RawEvent slots[kSlots];
};

}  // namespace warmpool::recorder
