#include "preload/process.hpp"

#include <atomic>
#include <cerrno>
#include <cstdlib>

#include "base/paths.hpp"
#include "base/process/at_exit.hpp"
#include "base/process/family.hpp"
#include "base/process/fork.hpp"
#include "inspect/summary.hpp"
#include "preload/captures.hpp"
#include "preload/mode.hpp"
#include "preload/report/counts.hpp"
#include "preload/report/observer.hpp"
#include "preload/report/output.hpp"
#include "preload/report/report.hpp"
#include "preload/report/served_calls.hpp"
#include "preload/report/start_up.hpp"
#include "preload/report/verdict.hpp"
#include "preload/report/waits.hpp"
#include "preload/service/service.hpp"

namespace warmpool::preload {
namespace {

constinit std::atomic<bool> report_due = false;  // Stored with release, loaded with acquire.

void on_fork_in_child() noexcept {
  output::release_stderr();
  captures::restart_in_child();
  if (!report_due.load(std::memory_order_acquire)) return;
  observer::restart_in_child();
  served_calls::restart_in_child();
  start_up::restart_in_child();
  waits::restart_in_child();
  counts::start();
}

void follow_process_if_reporting() {
  if (std::getenv("WARMPOOL_OBSERVE") == nullptr && std::getenv("WARMPOOL_SUMMARY") == nullptr) {
    return;
  }
  const int error = errno;
  follow_process();
  // This changes the environment, which is safe only at load, when no other thread can be reading
  // it.
  if (reporting()) family::found_unless_member();
  if (counts::any()) family::note_output();  // An earlier constructor made CUDA calls.
  errno = error;
}

// Unless a setting asks for more, nothing is done until the program looks for the driver.
[[gnu::constructor]] void on_load() {
  follow_process_if_reporting();
  // This comes last, since it starts a thread that reads the environment.
  if (std::getenv("WARMPOOL_EARLY_START") == nullptr) return;
  const int error = errno;
  if (process_settings().early_start && is_set_to_serve()) service::start_early();
  errno = error;
}

// Runs after the program's exit handlers and static destructors, so the report has their frees.
void write_report() {
  if (counts::any()) {
    inspect::summary::cancel();
    output::write(report());
  } else if (family::is_silent_founder()) {
    output::write(report_of_nothing());
  }
}

}  // namespace

void follow_process() noexcept {
  [[maybe_unused]] static const bool followed = [] {
    process::in_forked_child(process::ChildStep::preload, on_fork_in_child);
    if (!reporting()) return true;
    output::choose(paths::expand(process_settings().log_file));
    verdict::remember_command();
    counts::start();
    report_due.store(true, std::memory_order_release);
    at_exit::set_report(write_report);
    return true;
  }();
}

}  // namespace warmpool::preload
