#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>

namespace warmpool {

// A background thread that calls `tick` again and again, until it is destroyed or the process
// exits. `tick` returns how long to sleep; what it throws is logged.
class Ticker {
 public:
  using Tick = std::function<std::chrono::milliseconds()>;
  static constexpr std::chrono::milliseconds kLongestSleep = std::chrono::hours(1);

  explicit Ticker(Tick tick);
  Ticker(const Ticker&) = delete;
  Ticker& operator=(const Ticker&) = delete;
  ~Ticker();

  // Ends the present sleep.
  void wake();

 private:
  void run();

  Tick tick_;
  std::mutex mutex_;  // No other lock is taken under it.
  std::condition_variable changed_;
  bool woken_ = false;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace warmpool
