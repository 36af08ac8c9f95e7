// A cheap clock that is ordered across cores: a reading that happens after another is not smaller.
#pragma once

#include <chrono>
#include <cstdint>

namespace warmpool::recorder {

// Says which earlier readings of the clock a new reading must not be smaller than.
enum class Follows {
  any_thread,
  nothing,  // This is cheaper. It suits an event that depends only on its own thread's events.
};

class Clock {
 public:
  Clock();

  [[nodiscard]] bool counts_cycles() const noexcept { return counts_cycles_; }

  // Counts from construction. A tick has no fixed length, so each block of a trace stores a reading
  // of both `ticks` and `nanoseconds`.
  [[nodiscard]] std::uint64_t ticks(Follows follows = Follows::any_thread) const noexcept {
    return counts_cycles_ ? cycles(follows) - first_cycle_ : nanoseconds();
  }

  [[nodiscard]] std::uint64_t nanoseconds() const noexcept {
    return static_cast<std::uint64_t>(
        std::chrono::nanoseconds(std::chrono::steady_clock::now() - start_).count());
  }

 private:
  // The barrier keeps the reading behind the load that brought a block from another thread.
  static std::uint64_t cycles([[maybe_unused]] Follows follows) noexcept {
#if defined(__x86_64__)
    if (follows == Follows::any_thread) __builtin_ia32_lfence();
    return __builtin_ia32_rdtsc();
#elif defined(__aarch64__)
    std::uint64_t count = 0;
    if (follows == Follows::any_thread) asm volatile("isb" : : : "memory");
    asm volatile("mrs %0, cntvct_el0" : "=r"(count) : : "memory");
    return count;
#else
    return 0;
#endif
  }

  bool counts_cycles_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  std::uint64_t first_cycle_ = counts_cycles_ ? cycles(Follows::any_thread) : 0;
};

}  // namespace warmpool::recorder
