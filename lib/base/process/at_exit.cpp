#include "base/process/at_exit.hpp"

#include <pthread.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <future>
#include <map>

#include "base/guarded.hpp"
#include "base/log.hpp"
#include "base/process/phase.hpp"
#include "base/process/threads.hpp"

namespace warmpool::at_exit {
namespace {

using Calls = Guarded<std::map<const void*, std::function<void()>>>;

constexpr std::chrono::seconds kPatienceInHandler{5};

constinit std::atomic<bool> any_added = false;  // It guards no data.
// Sequentially consistent, so the report sees what was prepared before `set_report`.
constinit std::atomic<void (*)()> write_report = nullptr;

Calls& added_calls() {
  static auto* const instance = new Calls;
  return *instance;
}

// While a signal handler runs, its signal is blocked. If the handler has since been reset to the
// default, by itself or by SA_RESETHAND, its flags still show that there was one.
bool may_be_in_signal_handler() noexcept {
  sigset_t blocked;
  pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
  for (int number = 1; number < NSIG; ++number) {
    struct sigaction action {};
    if (sigismember(&blocked, number) == 1 && sigaction(number, nullptr, &action) == 0 &&
        (action.sa_handler != SIG_DFL || action.sa_flags != 0)) {
      return true;
    }
  }
  return false;
}

void make_one(const std::function<void()>& call) noexcept {
  try {
    call();
  } catch (...) {
    log::write_current_exception(LogLevel::warn);
  }
}

bool make_in_time(const std::vector<std::function<void()>>& all) {
  std::vector<std::future<void>> ends;
  for (const std::function<void()>& call : all) {
    const auto task = std::make_shared<std::packaged_task<void()>>([call] { make_one(call); });
    ends.push_back(task->get_future());
    process::start_background_thread("warmpool-exit", [task] { (*task)(); }).detach();
  }
  const auto deadline = std::chrono::steady_clock::now() + kPatienceInHandler;
  return std::ranges::all_of(ends, [&](const std::future<void>& end) {
    return end.wait_until(deadline) == std::future_status::ready;
  });
}

void say_abandoned() {
  log::write(LogLevel::warn,
             "a signal handler called exit, and what is reported or saved at exit is incomplete\n"
             "  set a flag in the handler, and exit outside it");
}

// Priority 101 runs after the other destructor functions of this executable or library.
[[gnu::destructor(101)]] void on_unload() {
  if (const auto write = write_report.load()) make_one(write);
  if (!any_added || process::forked()) return;
  make_one([] {
    std::vector<std::function<void()>> all;
    for (const auto added = added_calls().lock(); const auto& [owner, call] : *added)
      all.push_back(call);
    make(all);
  });
}

}  // namespace

void set_report(void (*write)()) noexcept { write_report = write; }

void add(const void* owner, std::function<void()> call) {
  if (process::forked()) return;
  (*added_calls().lock())[owner] = std::move(call);
  any_added = true;
}

void remove(const void* owner) noexcept {
  if (any_added && !process::forked()) added_calls().lock()->erase(owner);
}

bool make(const std::vector<std::function<void()>>& calls) noexcept {
  if (!may_be_in_signal_handler()) {
    std::ranges::for_each(calls, make_one);
    return true;
  }
  bool made = false;
  make_one([&] {
    made = make_in_time(calls);
    if (!made) make_in_time({say_abandoned});  // The log's lock may be held for good too.
  });
  return made;
}

}  // namespace warmpool::at_exit
