#pragma once

#include <atomic>
#include <cassert>

#include "base/units.hpp"

namespace warmpool {

// A limit on all that a process takes of one device. Pools and the preload's hooks draw on the same
// count, so threads that race cannot pass the limit together.
class Quota {
 public:
  explicit Quota(Bytes limit) noexcept : limit_(limit) {}

  // Counts bytes before they are taken, unless that would pass the limit.
  [[nodiscard]] bool claim(Bytes bytes) noexcept {
    Bytes now = taken();
    do {
      if (bytes > left_of(limit_, now)) return false;
    } while (!taken_.compare_exchange_weak(now, now + bytes, std::memory_order_relaxed));
    return true;
  }

  // Counts bytes that the driver has given already, even past the limit.
  void add(Bytes bytes) noexcept { taken_.fetch_add(bytes, std::memory_order_relaxed); }

  void remove(Bytes bytes) noexcept {
    assert(bytes <= taken());
    taken_.fetch_sub(bytes, std::memory_order_relaxed);
  }

  [[nodiscard]] Bytes limit() const noexcept { return limit_; }
  [[nodiscard]] Bytes taken() const noexcept { return taken_.load(std::memory_order_relaxed); }
  [[nodiscard]] bool is_passed() const noexcept { return taken() > limit_; }
  [[nodiscard]] bool has_room_for(Bytes bytes) const noexcept {
    return bytes <= limit_ && taken() <= limit_ - bytes;
  }

 private:
  const Bytes limit_;
  std::atomic<Bytes> taken_ = 0;  // Relaxed: it guards no data.
};

}  // namespace warmpool
