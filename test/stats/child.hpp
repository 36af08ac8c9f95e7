// Processes for the tests of publishing.
#pragma once

#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <filesystem>
#include <functional>
#include <iterator>
#include <thread>

#include "process/child_process.hpp"

namespace warmpool {

using Child = ChildProcess;

[[noreturn]] inline void wait_to_be_killed() {
  for (;;) ::pause();
}

inline bool eventually(const std::function<bool()>& condition) {
  for (int i = 0; i < 6000 && !condition(); ++i) {
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  return condition();
}

inline std::ptrdiff_t files_in(const std::filesystem::path& folder) {
  return std::distance(std::filesystem::directory_iterator(folder), {});
}

// For a child. Root may read anything, so it becomes nobody.
inline bool give_up_root() { return geteuid() != 0 || setuid(65534) == 0; }

}  // namespace warmpool
