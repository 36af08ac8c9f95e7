#include "base/process/last_thread.hpp"

#include <chrono>
#include <condition_variable>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <mutex>
#include <string>

#include "base/process/threads.hpp"

namespace warmpool::process {
namespace {

constexpr std::chrono::milliseconds kWatchPeriod{500};
constexpr const char* kWatcherName = "warmpool/watch";

struct Watcher {
  std::mutex one_change_at_a_time;  // It comes before `mutex`, and guards `thread`.
  std::thread thread;
  std::mutex mutex;
  std::condition_variable changed;
  int wanted_by = 0;
};

// Never destroyed, since threads may end while the process exits.
Watcher& watcher() {
  static auto* const instance = new Watcher;
  return *instance;
}

// The value of a line in a status file of /proc; empty if the file cannot be read.
std::string status_of(const std::filesystem::path& task, std::string_view key) {
  std::ifstream file(task / "status");
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with(key)) return line.substr(key.size() + 1);
  }
  return {};
}

// True if `main` has ended and only the library's lasting threads are left. Each copy of the
// library has a watcher, and only the one that the kernel lists first gets true.
bool should_end_process() {
  if (!status_of("/proc/self", "State:").starts_with('Z')) return false;
  std::error_code error;
  const std::string main = std::filesystem::read_symlink("/proc/self", error);
  const std::string own = std::filesystem::read_symlink("/proc/thread-self", error).filename();
  std::string first_watcher;
  int threads = 0;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task", error)) {
    ++threads;
    if (task.path().filename() == main) continue;
    const std::string name = status_of(task, "Name:");
    if (!name.starts_with(kLastingThreadPrefix)) return false;
    if (name == kWatcherName && first_watcher.empty()) first_watcher = task.path().filename();
  }
  // The count differs if a thread has started since the list was read.
  return first_watcher == own && status_of("/proc/self", "Threads:") == std::to_string(threads);
}

void watch() noexcept {
  Watcher& state = watcher();
  for (std::unique_lock lock(state.mutex);
       !state.changed.wait_for(lock, kWatchPeriod, [&] { return state.wanted_by == 0; });) {
    lock.unlock();
    bool ends = false;
    try {
      ends = should_end_process();
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the next round tries again
    }
    lock.lock();
    if (!ends || state.wanted_by == 0) continue;
    // From now on nobody joins this thread, which runs the static destructors.
    ++state.wanted_by;
    lock.unlock();
    std::exit(0);  // NOLINT(concurrency-mt-unsafe): the program has no thread left
  }
}

}  // namespace

LastThreadWatch::LastThreadWatch() {
  Watcher& state = watcher();
  const std::lock_guard changing(state.one_change_at_a_time);
  const std::lock_guard lock(state.mutex);
  if (!state.thread.joinable()) state.thread = start_background_thread(kWatcherName, watch);
  ++state.wanted_by;
}

LastThreadWatch::~LastThreadWatch() {
  Watcher& state = watcher();
  const std::lock_guard changing(state.one_change_at_a_time);
  {
    const std::lock_guard lock(state.mutex);
    if (--state.wanted_by != 0) return;
  }
  state.changed.notify_one();
  state.thread.join();
}

}  // namespace warmpool::process
