#pragma once

#include <atomic>
#include <cassert>

#include "base/backoff.hpp"
#include "order/identity.hpp"

namespace warmpool {

// Which thread is holding memory for a warm-up. That memory is in no heap meanwhile, so a miss
// waits for it rather than grow the pool.
class WarmUpTurn {
 public:
  void begin() noexcept {
    ThreadSerial none = ThreadSerial::none;
    while (!holder_.compare_exchange_strong(none, this_thread_serial())) {
      none = ThreadSerial::none;
      wait();
    }
  }

  void end() noexcept {
    assert(holder_.load() == this_thread_serial());
    holder_ = ThreadSerial::none;
  }

  // Waits for another thread's turn to end. False if no other thread has one.
  bool wait() noexcept {
    const ThreadSerial holder = holder_.load();
    if (holder == ThreadSerial::none || holder == this_thread_serial()) return false;
    for (Backoff backoff; holder_.load() == holder;) backoff.pause();
    return true;
  }

 private:
  std::atomic<ThreadSerial> holder_ = ThreadSerial::none;  // It guards no data.
};

}  // namespace warmpool
