// Calls that are made after the program's static destructors and exit handlers, when the driver
// has shut down: first the preload's report, then the added calls. See Note [Exit].
#pragma once

#include <functional>
#include <vector>

namespace warmpool::at_exit {

// Sets the call that writes the preload's report. A forked child makes this call too.
void set_report(void (*write)()) noexcept;

// Replaces the call that `owner` added earlier. A forked child makes none of the added calls.
void add(const void* owner, std::function<void()> call);
void remove(const void* owner) noexcept;

// Makes the calls now. Programs call exit from signal handlers, and the interrupted thread may hold
// a pool's lock for good. So inside a handler each call gets its own thread and a few seconds.
// Returns false if a call was abandoned. Such a call goes on running, so each must own what it
// uses.
bool make(const std::vector<std::function<void()>>& calls) noexcept;

}  // namespace warmpool::at_exit
