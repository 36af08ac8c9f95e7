#pragma once

#include <chrono>
#include <thread>

#include "base/backoff.hpp"

namespace warmpool::transfer {

// About one chunk's time. A sleep and its wake-up would cost a good part of that.
inline constexpr std::chrono::microseconds kLongestSpin{200};

// False if the time ran out.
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

// For what another thread is in the middle of.
template <typename Condition>
void wait_until(Condition met) {
  if (spin_until(met)) return;
  for (Backoff backoff; !met();) backoff.pause();
}

}  // namespace warmpool::transfer
