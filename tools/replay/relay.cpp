#include "replay/relay.hpp"

#include <utility>

#include "base/process/threads.hpp"

namespace warmpool::command {

Relay::Relay(std::size_t threads) : spin_(threads <= process::usable_cores()), wake_(threads) {
  try {
    for (std::size_t thread = 1; thread < threads; ++thread) {
      threads_.emplace_back([this, thread] { serve(thread); });
    }
  } catch (...) {
    stop();
    throw;
  }
}

void Relay::run(const Turn& turn) {
  turn_ = &turn;
  for (running_ = true; running_; wait_for_turn(0)) take_turn(0);
  if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
}

void Relay::serve(std::size_t thread) {
  while (wait_for_turn(thread)) take_turn(thread);
}

bool Relay::wait_for_turn(std::size_t thread) {
  const auto is_due = [&] { return holder_ == thread || holder_ == kStop; };
  // Waking a thread takes far longer than most turns.
  for (int spins = spin_ ? 5000 : 0; spins > 0 && !is_due(); --spins) {
  }
  if (!is_due()) {
    std::unique_lock lock(mutex_);
    wake_[thread].wait(lock, is_due);
  }
  return holder_ == thread;
}

void Relay::take_turn(std::size_t thread) {
  std::optional<std::size_t> next;
  try {
    next = (*turn_)(thread);
  } catch (...) {
    error_ = std::current_exception();
  }
  running_ = next.has_value();
  {
    const std::lock_guard lock(mutex_);
    holder_ = next.value_or(0);
  }
  wake_[next.value_or(0)].notify_one();
}

void Relay::stop() noexcept {
  {
    const std::lock_guard lock(mutex_);
    holder_ = kStop;
  }
  for (std::condition_variable& wake : wake_) wake.notify_one();
  for (std::thread& thread : threads_) thread.join();
}

}  // namespace warmpool::command
