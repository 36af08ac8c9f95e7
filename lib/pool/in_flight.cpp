#include "pool/in_flight.hpp"

#include <thread>

namespace warmpool {
namespace {

// A thread that sleeps wakes late, and the device may then run out of work. After this long the
// delay is a small part of the wait.
constexpr std::chrono::milliseconds kSpin{5};
constexpr std::chrono::microseconds kNap{50};

}  // namespace

// It polls, because a wait on one event could neither time out nor end with the first stream.
bool InFlight::await_progress(Duration patience) {
  const auto start = std::chrono::steady_clock::now();
  for (bool progress = false;;) {
    std::erase_if(streams_, [&](const StreamPoint& reached) {
      const auto spans = reached.stream->lock();
      spans->poll();
      progress |= spans->fences.finished() > reached.epoch;
      return !spans->fences.can_progress() || spans->fences.stalled_for() > patience;
    });
    if (progress || streams_.empty()) return progress;
    if (std::chrono::steady_clock::now() - start < kSpin) {
      std::this_thread::yield();
    } else {
      std::this_thread::sleep_for(kNap);
    }
  }
}

}  // namespace warmpool
