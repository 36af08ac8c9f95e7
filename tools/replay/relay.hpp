// Threads that take turns, so that a replay makes each call on its own thread and still in the
// recorded order.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstddef>
#include <deque>
#include <exception>
#include <functional>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

namespace warmpool::command {

class Relay {
 public:
  // Does one turn's work, and returns the thread that has the next turn, or nullopt to end the run.
  using Turn = std::function<std::optional<std::size_t>(std::size_t thread)>;

  // Thread 0 is the caller's. The others last until the relay is destroyed.
  explicit Relay(std::size_t threads);
  Relay(const Relay&) = delete;
  Relay& operator=(const Relay&) = delete;
  ~Relay() { stop(); }

  // Starts with thread 0. A turn's exception ends the run, and is thrown here.
  void run(const Turn& turn);

 private:
  static constexpr std::size_t kStop = SIZE_MAX;

  void serve(std::size_t thread);
  // Returns false once the threads are to stop.
  bool wait_for_turn(std::size_t thread);
  void take_turn(std::size_t thread);
  void stop() noexcept;

  // The thread that `holder_` names owns the next three members. Each store to it pairs with the
  // loads in `wait_for_turn`.
  std::atomic<std::size_t> holder_ = 0;
  const Turn* turn_ = nullptr;
  bool running_ = false;
  std::exception_ptr error_;

  bool spin_;
  std::mutex mutex_;
  std::deque<std::condition_variable> wake_;
  std::vector<std::thread> threads_;
};

}  // namespace warmpool::command
