#include "soak/watchdog.hpp"

#include <execinfo.h>
#include <unistd.h>

#include <array>
#include <condition_variable>
#include <csignal>
#include <filesystem>
#include <iostream>
#include <mutex>

namespace warmpool::soak {
namespace {

void print_own_stack(int /*signal*/) {
  std::array<void*, 40> frames{};
  backtrace_symbols_fd(frames.data(), backtrace(frames.data(), frames.size()), STDERR_FILENO);
}

void print_all_stacks() {
  struct sigaction action {};
  action.sa_handler = print_own_stack;
  action.sa_flags = SA_RESTART;
  sigaction(SIGUSR1, &action, nullptr);
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
    const int thread = std::stoi(task.path().filename());
    std::cerr << "thread " << thread << ":\n";
    tgkill(getpid(), thread, SIGUSR1);
    // Not a wait for the handler: a thread may block the signal.
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
}

}  // namespace

std::jthread watch(const std::atomic<std::uint64_t>& progress, std::chrono::seconds patience) {
  // The first call loads the unwinder, which a signal handler must not do.
  void* frame = nullptr;
  backtrace(&frame, 1);
  return std::jthread([&progress, patience](const std::stop_token& stop) {
    std::mutex mutex;
    std::condition_variable_any stopped;
    std::unique_lock lock(mutex);
    for (;;) {
      const std::uint64_t before = progress;
      if (stopped.wait_for(lock, stop, patience, [&] { return stop.stop_requested(); })) return;
      if (progress != before) continue;
      std::cerr << "no operation for " << patience.count() << " s, after " << before << '\n';
      return print_all_stacks();
    }
  });
}

}  // namespace warmpool::soak
