#include "base/process/fork.hpp"

#include <pthread.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>

namespace warmpool::process {
namespace {

constexpr std::size_t kChildSteps = static_cast<std::size_t>(ChildStep::preload) + 1;

// These guard no data.
constinit std::array<std::atomic<ForkHandler>, kChildSteps> child_steps{};
constinit std::atomic<ForkHandler> before_each_fork = nullptr;
constinit std::atomic<ForkHandler> after_each_fork = nullptr;

void run_if_set(const std::atomic<ForkHandler>& step) {
  if (const ForkHandler handler = step) handler();
}

// Registers at load, ahead of the program's own handlers. The library's handlers then run closest
// to the fork, when the program has taken its locks and so has finished allocating.
[[gnu::constructor(101)]] void follow_forks() {
  pthread_atfork([] { run_if_set(before_each_fork); }, [] { run_if_set(after_each_fork); },
                 [] { std::ranges::for_each(child_steps, run_if_set); });
}

}  // namespace

void in_forked_child(ChildStep step, ForkHandler handler) noexcept {
  child_steps[static_cast<std::size_t>(step)] = handler;
}

void around_fork(ForkHandler before, ForkHandler after) noexcept {
  after_each_fork = after;
  before_each_fork = before;
}

}  // namespace warmpool::process
