#include "preload/report/waits.hpp"

namespace warmpool::preload::waits {
namespace {

// A wait for an idle device takes 22 us when 16 threads make it together.
constexpr std::chrono::microseconds kShortestWait{30};

// They guard no data.
constinit std::atomic<bool> launched = false;
constinit std::atomic<std::uint64_t> frees_that_waited = 0;
constinit std::atomic<Clock::rep> waited = 0;

}  // namespace

// It reads first, so that threads that launch do not take the cache line from each other.
void note_launch() noexcept {
  if (!launched.load(std::memory_order_relaxed)) launched.store(true, std::memory_order_relaxed);
}

bool take_launches() noexcept { return launched.exchange(false, std::memory_order_relaxed); }

void add(Clock::duration time) noexcept {
  if (time < kShortestWait) return;
  ++frees_that_waited;
  waited += time.count();
}

Total total() noexcept { return {frees_that_waited, Clock::duration(waited)}; }

void restart_in_child() noexcept {
  launched = false;
  frees_that_waited = 0;
  waited = 0;
}

}  // namespace warmpool::preload::waits
