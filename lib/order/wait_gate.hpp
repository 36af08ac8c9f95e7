#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>

#include "base/backoff.hpp"

namespace warmpool {

// Note [Wait gate]: while one thread waits in cuMemFree, the driver blocks other threads' event
// calls until that wait ends. A stream-ordered free must not wait, and fences are handled under
// locks, so event calls pass this gate and are put off while any pool waits on the device.
class WaitGate {
 public:
  static WaitGate& of_device(int device) noexcept {
    static constinit std::array<WaitGate, 64> gates;
    return gates[static_cast<unsigned>(device) % gates.size()];
  }

  [[nodiscard]] bool is_closed() const noexcept { return state_.load() >= kWaiter; }

  [[nodiscard]] bool has_ended_a_wait_within(
      std::chrono::steady_clock::duration time) const noexcept {
    return std::chrono::steady_clock::now() < last_end_.load(std::memory_order_relaxed) + time;
  }

  struct Insist {};

  // Held around event calls. False if a wait is under way.
  class Pass {
   public:
    explicit Pass(WaitGate& gate) noexcept : gate_(gate), entered_(gate.try_enter()) {}
    // Waits for the waits under way, and lets no new one begin meanwhile.
    Pass(WaitGate& gate, Insist /*tag*/) noexcept : gate_(gate), entered_(true) {
      ++gate.insisting_;
      for (Backoff backoff; !gate.try_enter();) backoff.pause();
      --gate.insisting_;
    }
    Pass(const Pass&) = delete;
    Pass& operator=(const Pass&) = delete;
    ~Pass() {
      if (entered_) gate_.state_.fetch_sub(1);
    }
    explicit operator bool() const noexcept { return entered_; }

   private:
    WaitGate& gate_;
    bool entered_;
  };

  // Held around a call that waits for the device.
  class Closed {
   public:
    explicit Closed(WaitGate& gate) noexcept : gate_(gate) {
      for (Backoff backoff; gate.insisting_.load() != 0;) backoff.pause();
      gate.state_.fetch_add(kWaiter);
      for (Backoff backoff; gate.state_.load() % kWaiter != 0;) backoff.pause();
    }
    Closed(const Closed&) = delete;
    Closed& operator=(const Closed&) = delete;
    ~Closed() {
      gate_.last_end_.store(std::chrono::steady_clock::now(), std::memory_order_relaxed);
      gate_.state_.fetch_sub(kWaiter);
    }

   private:
    WaitGate& gate_;
  };

 private:
  static constexpr std::uint64_t kWaiter = std::uint64_t{1} << 32;

  bool try_enter() noexcept {
    std::uint64_t state = state_.load();
    while (state < kWaiter && !state_.compare_exchange_weak(state, state + 1)) {
    }
    return state < kWaiter;
  }

  // Waiters in the high half, passes in the low half. None of these guards any of the pool's data.
  alignas(64) std::atomic<std::uint64_t> state_ = 0;
  std::atomic<int> insisting_ = 0;
  std::atomic<std::chrono::steady_clock::time_point> last_end_{};
};

}  // namespace warmpool
