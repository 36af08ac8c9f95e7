// Where the process stands between CUDA's start and its own end. Every exit and fork handler of the
// library and the preload is registered in this folder.
//
// Note [Exit]: these happen in this order.
//   1. The destructors of statics that were made after CUDA's start run as any other code.
//   2. The phase becomes `exiting`, and the library's threads finish their driver calls. From then
//      on an allocation fails and a free does nothing.
//   3. The remaining static destructors run, and the driver shuts down.
//   4. The preload writes its report; see `at_exit::set_report`.
//   5. The calls given to `at_exit::add` write reports and files. They ask the driver nothing.
//
// Note [Fork]: these happen in this order.
//   1. The parent runs the program's prepare handlers, and then the first handler of `around_fork`.
//   2. After the fork, the parent runs the second handler of `around_fork`, and the child runs each
//      `ChildStep` in turn, to let go of what belongs to the parent.
//   3. Both run the program's handlers.
// A child forked after CUDA's start has the phase `forked`. It takes none of the pool's locks,
// since the threads that held them are gone.
#pragma once

#include <atomic>

namespace warmpool::process {

enum class Phase { before_cuda, starting_cuda, running, exiting, forked };

// Sequentially consistent; `BackgroundWork` relies on that.
extern std::atomic<Phase> current_phase;

// True at exit and in a forked child. Locks may then be held by threads that no longer exist.
inline bool cuda_is_gone() noexcept { return current_phase.load() >= Phase::exiting; }
inline bool exiting() noexcept { return current_phase.load() == Phase::exiting; }
inline bool forked() noexcept { return current_phase.load() == Phase::forked; }

// Throws the Error that says why CUDA is gone.
[[noreturn]] void throw_cuda_is_gone();

// The loader of the driver calls these before it starts, and after a failure. Several threads may
// try at once.
void begin_starting_cuda() noexcept;
void cancel_starting_cuda() noexcept;
// Call it once, after cuInit. `cut_off` must keep all later calls from reaching the driver.
void finish_starting_cuda(void (*cut_off)() noexcept) noexcept;

}  // namespace warmpool::process
