// The library's own threads, which the program does not know of and cannot stop before it exits.
#pragma once

#include <functional>
#include <thread>

namespace warmpool::process {

// How many cores the calling thread may run on.
unsigned usable_cores() noexcept;

// The new thread blocks all signals, except those for its own faults.
std::thread start_background_thread(const char* name, std::function<void()> body);

// Starts a background thread that may outlive all of the program's threads, but does not keep the
// process alive. Its name is "warmpool/" and up to six letters of `job`.
std::thread start_lasting_thread(const char* job, std::function<void()> body);

// Held around a background thread's driver calls, so that exit waits for them before the driver
// shuts down. It converts to false once the driver is gone.
class BackgroundWork {
 public:
  BackgroundWork() noexcept;
  BackgroundWork(const BackgroundWork&) = delete;
  BackgroundWork& operator=(const BackgroundWork&) = delete;
  ~BackgroundWork();

  explicit operator bool() const noexcept { return allowed_; }

  // For the exit handler, once the phase is `exiting`. Gives up after two seconds.
  static void wait_for_all() noexcept;

 private:
  bool allowed_;
};

}  // namespace warmpool::process
