#include "preload/service/early_start.hpp"

#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>

#include <thread>

#include "api/c/errors.hpp"
#include "base/log.hpp"
#include "base/process/threads.hpp"
#include "preload/hook/real_driver.hpp"
#include "preload/mode.hpp"
#include "preload/service/contexts.hpp"
#include "preload/service/early_obstacle.hpp"

namespace warmpool::preload::service {
namespace {

// The waiting thread may hold a lock that the start needs, such as the dynamic loader's.
constexpr std::chrono::seconds kLongestWaitForTheStart{10};

// All are sequentially consistent.
constinit std::atomic<pid_t> starting_in = 0;  // The process, for as long as its start runs.
constinit std::atomic<bool> start_is_unwanted = false;
constinit std::atomic<bool> start_holds_context = false;

// The driver may fork while it starts.
constinit thread_local bool is_starting_thread = false;

void wait_for_early_start() noexcept {
  if (starting_in == 0 || is_starting_thread) return;
  const auto deadline = std::chrono::steady_clock::now() + kLongestWaitForTheStart;
  while (starting_in == getpid() && std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(std::chrono::microseconds(100));
  }
}

void end_early_start() noexcept {
  start_is_unwanted = true;
  wait_for_early_start();
}

// `exit` destroys its thread's variables before it runs any handler. An exit handler of ours would
// run after those that the driver registers while it starts, and so too late.
struct EndStartWithThread {
  ~EndStartWithThread() { end_early_start(); }
};

void start_cuda() {
  if (dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL) == nullptr || find_driver() == nullptr ||
      !serving() || start_is_unwanted) {
    return;
  }
  const int devices = driver::load(process_settings().driver).devices;
  log::write(LogLevel::info, "early-start has started CUDA");
  // With several devices, a context might take memory on one that the program never uses.
  if (devices != 1) return;
  const process::BackgroundWork work;
  if (!work || start_is_unwanted) return;
  CUcontext context = nullptr;
  driver::check(driver::api().primary_retain(&context, 0), "create the context");
  start_holds_context = true;
  if (process_settings().warm_up.empty() || start_is_unwanted) return;
  if (const Served made = served(context)) made->pool().warmer.run({});
}

void launch_early_start() {
  if (const auto obstacle = obstacle_to_early_start()) {
    log::write(LogLevel::info, "early-start leaves this program alone: " + *obstacle);
    return;
  }
  [[maybe_unused]] thread_local const EndStartWithThread at_exit_of_main;
  static_cast<void>(std::atexit(end_early_start));  // For an exit by another thread.
  // A child must not inherit the locks of a driver that is half started.
  pthread_atfork(wait_for_early_start, nullptr, nullptr);
  starting_in = getpid();
  process::start_background_thread("warmpool-start", [] {
    is_starting_thread = true;
    // After a failure the program's own first call meets the same one.
    code_of(LogLevel::info, start_cuda);
    starting_in = 0;
  }).detach();
}

}  // namespace

void start_early() noexcept {
  if (code_of(LogLevel::info, launch_early_start) != 0) starting_in = 0;
}

void hand_over_early_start() noexcept {
  wait_for_early_start();
  if (starting_in != 0 || process::cuda_is_gone() || !start_holds_context.exchange(false)) return;
  around_context_end({.device = 0}, [] {
    return real_driver().primary_release(0) == CUDA_SUCCESS && !is_active(0);
  });
}

}  // namespace warmpool::preload::service
