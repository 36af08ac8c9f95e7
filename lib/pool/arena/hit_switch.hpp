#pragma once

#include <atomic>
#include <cstdint>

namespace warmpool {

// Turns an arena's hits off, so that every call takes the slow path. A thread finds its lanes by
// `key`, and no lane is filed under the key of a switch that is off. A hit therefore needs no test
// of its own.
class HitSwitch {
 public:
  explicit HitSwitch(std::uint64_t serial) noexcept : serial_(serial), key_(serial) {}

  [[nodiscard]] std::uint64_t key() const noexcept { return key_.load(std::memory_order_relaxed); }
  [[nodiscard]] bool is_on() const noexcept { return key() != 0; }

  // Call it under the shared heap's lock. Every hit reads the key, so it is written only to change.
  void turn(bool on) noexcept {
    if (on != is_on()) key_.store(on ? serial_ : 0, std::memory_order_relaxed);
  }

 private:
  const std::uint64_t serial_;
  std::atomic<std::uint64_t> key_;  // Relaxed: a hit that is a moment late is still safe.
};

}  // namespace warmpool
