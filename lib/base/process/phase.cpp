#include "base/process/phase.hpp"

#include <cstdlib>

#include "base/failure.hpp"
#include "base/process/fork.hpp"
#include "base/process/threads.hpp"

namespace warmpool::process {
namespace {

constinit std::atomic<void (*)() noexcept> cut_off_driver = nullptr;  // It guards no data.

void move_phase(Phase from, Phase to) noexcept { current_phase.compare_exchange_strong(from, to); }

void enter_exit() {
  if (cuda_is_gone()) return;
  current_phase = Phase::exiting;
  BackgroundWork::wait_for_all();
  cut_off_driver.load()();
}

void enter_child() noexcept {
  if (current_phase == Phase::before_cuda) return;
  current_phase = Phase::forked;
  if (const auto cut_off = cut_off_driver.load()) cut_off();
}

}  // namespace

constinit std::atomic<Phase> current_phase = Phase::before_cuda;

void throw_cuda_is_gone() {
  if (forked()) {
    fail(Code::initialization,
         "CUDA cannot be used in a child forked after its parent started CUDA\n"
         "  fork before the first CUDA call, or exec in the child");
  }
  fail(Code::unloading, "the process is exiting, and CUDA has shut down");
}

void begin_starting_cuda() noexcept {
  in_forked_child(ChildStep::phase, enter_child);
  move_phase(Phase::before_cuda, Phase::starting_cuda);
}

void cancel_starting_cuda() noexcept { move_phase(Phase::starting_cuda, Phase::before_cuda); }

void finish_starting_cuda(void (*cut_off)() noexcept) noexcept {
  cut_off_driver = cut_off;
  // Exit handlers run in reverse order, so this one runs before the teardown that cuInit
  // registered.
  static_cast<void>(std::atexit(enter_exit));
  current_phase = Phase::running;
}

}  // namespace warmpool::process
