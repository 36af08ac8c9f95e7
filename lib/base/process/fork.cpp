#include "base/process/fork.hpp"

#include <pthread.h>

#include <array>
#include <atomic>
#include <cstddef>

namespace warmpool::process {
namespace {

constexpr std::size_t kChildSteps = static_cast<std::size_t>(ChildStep::preload) + 1;

constinit std::array<std::atomic<ForkHandler>, kChildSteps> child_steps{};  // They guard no data.

void run_child_steps() {
  for (const std::atomic<ForkHandler>& step : child_steps) {
    if (const ForkHandler handler = step) handler();
  }
}

}  // namespace

void in_forked_child(ChildStep step, ForkHandler handler) noexcept {
  child_steps[static_cast<std::size_t>(step)] = handler;
  [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, run_child_steps);
}

void around_fork(ForkHandler before, ForkHandler after) noexcept {
  [[maybe_unused]] static const int registered = pthread_atfork(before, after, nullptr);
}

}  // namespace warmpool::process
