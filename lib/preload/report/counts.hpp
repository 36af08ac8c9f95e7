// Counts the calls that the report lists. Threads share the counters, so calls are counted only
// when a report is due.
#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>

namespace warmpool::preload {

enum class Kind {
  device_allocation,
  pitched_allocation,
  pinned_allocation,
  device_free,
  async_free,
  pinned_free,
  managed_allocation,
  array,
  virtual_memory,
  async_allocation,
  copy,
  pageable_copy,  // Counted apart from `copy` only in Mode::observe.
  retry,
};
inline constexpr std::size_t kKinds = static_cast<std::size_t>(Kind::retry) + 1;

using Clock = std::chrono::steady_clock;

// All relaxed: they guard no data.
struct Count {
  std::atomic<std::uint64_t> served;
  std::atomic<std::uint64_t> passed;
  std::atomic<Clock::rep> time;  // Of the calls passed, in Mode::observe.
};

namespace counts {

// Begins to count, from zero.
void start() noexcept;

void add_served(Kind kind) noexcept;
void add_passed(Kind kind, Clock::duration time = {}) noexcept;

// Whether a report is due.
bool are_kept() noexcept;
bool any() noexcept;
const Count& of(Kind kind) noexcept;
Clock::duration since_start() noexcept;

}  // namespace counts
}  // namespace warmpool::preload
