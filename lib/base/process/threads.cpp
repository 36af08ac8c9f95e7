#include "base/process/threads.hpp"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <memory>

#include "base/process/last_thread.hpp"
#include "base/process/phase.hpp"

namespace warmpool::process {
namespace {

// Sequentially consistent, as is `current_phase`: either the work sees `exiting`, or the exit
// handler sees the work.
constinit std::atomic<int> under_way = 0;

class SignalsBlocked {
 public:
  SignalsBlocked() noexcept {
    sigset_t all;
    sigfillset(&all);
    // Faults stay unblocked. Blocking them would kill a program that handles faults in the buffers
    // that our threads copy.
    for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL}) sigdelset(&all, fault);
    pthread_sigmask(SIG_SETMASK, &all, &before_);
  }
  SignalsBlocked(const SignalsBlocked&) = delete;
  SignalsBlocked& operator=(const SignalsBlocked&) = delete;
  ~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

}  // namespace

unsigned usable_cores() noexcept {
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof cores, &cores) != 0)
    return std::max(std::thread::hardware_concurrency(), 1U);
  return static_cast<unsigned>(CPU_COUNT(&cores));
}

std::thread start_background_thread(const char* name, std::function<void()> body) {
  const SignalsBlocked blocked;  // A new thread inherits the mask.
  std::thread thread(std::move(body));
  pthread_setname_np(thread.native_handle(), name);
  return thread;
}

std::thread start_lasting_thread(const char* job, std::function<void()> body) {
  const std::string name = std::string(kLastingThreadPrefix) + job;
  return start_background_thread(name.c_str(), [watch = std::make_shared<LastThreadWatch>(),
                                                body = std::move(body)] { body(); });
}

BackgroundWork::BackgroundWork() noexcept {
  ++under_way;
  allowed_ = !cuda_is_gone();
}

BackgroundWork::~BackgroundWork() { --under_way; }

void BackgroundWork::wait_for_all() noexcept {
  for (int i = 0; i < 2000 && under_way.load() != 0; ++i) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

}  // namespace warmpool::process
