#include "sim/checker/violations.hpp"

#include <pthread.h>
#include <sys/uio.h>
#include <unistd.h>

#include <array>
#include <mutex>
#include <utility>
#include <vector>

#include "sim/control.hpp"
#include "sim/machine/relaxed.hpp"

namespace warmpool::sim {
namespace {

// A broken loop would otherwise fill the memory with one message.
constexpr std::size_t kMostKept = 1000;

struct Log {
  std::mutex mutex;  // No other lock is taken under it.
  std::vector<std::string> kept;
  std::size_t printed = 0;
  bool exiting = false;
};

Log& log() {
  static auto* const instance = new Log;
  return *instance;
}

constinit Relaxed<bool> forked;
constinit Relaxed<bool> down;
constinit Relaxed<std::size_t> calls_in_child;

void print(std::string_view first, std::string_view second = {}) {
  const auto part = [](std::string_view text) {
    return iovec{const_cast<char*>(text.data()), text.size()};
  };
  const std::array parts{part("warmpool simulated driver: violation: "), part(first), part(second),
                         part("\n")};
  [[maybe_unused]] const auto written = writev(STDERR_FILENO, parts.data(), parts.size());
}

void print_new(Log& found) {
  while (found.printed < found.kept.size()) print(found.kept[found.printed++]);
}

__attribute__((destructor)) void print_at_exit() {
  if (in_forked_child()) return;
  const std::lock_guard lock(log().mutex);
  log().exiting = true;
  print_new(log());
}

}  // namespace

void report(std::string violation) {
  const std::lock_guard lock(log().mutex);
  if (log().kept.size() < kMostKept) log().kept.push_back(std::move(violation));
  if (log().exiting || is_shut_down()) print_new(log());
}

std::vector<std::string> take_violations() {
  if (in_forked_child()) {
    std::vector<std::string> found(calls_in_child.get(), "a call in a forked child");
    calls_in_child.set(0);
    return found;
  }
  const std::lock_guard lock(log().mutex);
  log().printed = 0;
  return std::exchange(log().kept, {});
}

void forget_violations() { take_violations(); }

void watch_for_forks() {
  pthread_atfork(nullptr, nullptr, [] { forked.set(true); });
}

bool in_forked_child() { return forked.get(); }

void report_in_forked_child(std::string_view call) {
  calls_in_child.add(1);
  print(call, " was called in a forked child");
}

void set_shut_down(bool value) { down.set(value); }

bool is_shut_down() { return down.get(); }

}  // namespace warmpool::sim
