#include "base/process/ticker.hpp"

#include <utility>

#include "base/log.hpp"
#include "base/process/threads.hpp"

namespace warmpool {

Ticker::Ticker(Tick tick)
    : tick_(std::move(tick)), thread_(process::start_lasting_thread("tick", [this] { run(); })) {}

Ticker::~Ticker() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_one();
  thread_.join();
}

void Ticker::wake() {
  const std::lock_guard lock(mutex_);
  woken_ = true;
  changed_.notify_one();
}

void Ticker::run() {
  for (;;) {
    std::chrono::milliseconds sleep = std::chrono::seconds(1);
    try {
      const process::BackgroundWork work;
      // At exit nobody joins this thread, and ThreadSanitizer reports one that has ended as leaked.
      sleep = work ? tick_() : kLongestSleep;
    } catch (...) {
      log::write_current_exception(LogLevel::info);
    }
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, sleep, [&] { return stopping_ || std::exchange(woken_, false); });
    if (stopping_) return;
  }
}

}  // namespace warmpool
