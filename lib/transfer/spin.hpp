#pragma once

#include <chrono>
#include <thread>

#include "base/backoff.hpp"

namespace warmpool::transfer {

// About one chunk's time. A sleep and its wake-up would cost a good part of that.
inline constexpr std::chrono::microseconds kLongestSpin{200};

// Returns false if `met` is still false after kLongestSpin.
template <typename Condition>
bool spin_until(Condition met) {
  if (met()) return true;
  const auto deadline = std::chrono::steady_clock::now() + kLongestSpin;
  do {
    std::this_thread::yield();
    if (met()) return true;
  } while (std::chrono::steady_clock::now() < deadline);
  return false;
}

// Waits without a bound, for a step that another thread has already begun.
template <typename Condition>
void wait_until(Condition met) {
  if (spin_until(met)) return;
  for (Backoff backoff; !met();) backoff.pause();
}

}  // namespace warmpool::transfer
