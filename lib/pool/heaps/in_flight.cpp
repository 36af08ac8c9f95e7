#include "pool/heaps/in_flight.hpp"

#include <thread>
#include <utility>

namespace warmpool {
namespace {

// A thread that sleeps wakes late, and the device may then run out of work. After this long the
// delay is a small part of the wait.
constexpr std::chrono::milliseconds kSpin{5};
constexpr std::chrono::microseconds kNap{50};

}  // namespace

// The streams are polled, because a wait on one event could neither time out nor end with the first
// stream.
bool InFlight::await_progress(Duration patience) {
  const auto start = std::chrono::steady_clock::now();
  for (bool progress = false;;) {
    for (Awaited& each : streams_) {
      const auto spans = each.reached.stream->lock();
      spans->poll();
      const Epoch finished = spans->fences.finished();
      progress |= std::exchange(each.reached.epoch, finished) < finished;
      if (!spans->fences.can_progress() || spans->fences.stalled_for() > patience) {
        each.goal = finished;
      }
    }
    std::erase_if(streams_, [](const Awaited& each) { return each.reached.epoch >= each.goal; });
    if (progress || streams_.empty()) return progress;
    if (std::chrono::steady_clock::now() - start < kSpin) {
      std::this_thread::yield();
    } else {
      std::this_thread::sleep_for(kNap);
    }
  }
}

}  // namespace warmpool
