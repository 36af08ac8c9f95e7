#pragma once

#include <chrono>
#include <thread>

namespace warmpool {

// Tells the processor that this thread is spinning.
inline void relax() noexcept {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

// Waits a little longer each time. It ends up sleeping, so that a real-time thread lets the one
// it waits for run.
class Backoff {
 public:
  void pause() noexcept {
    if (++tries_ < 100) {
      relax();
    } else if (tries_ < 120) {
      std::this_thread::yield();
    } else {
      tries_ = 120;
      std::this_thread::sleep_for(std::chrono::microseconds(50));
    }
  }

 private:
  unsigned tries_ = 0;
};

}  // namespace warmpool
