// Calls that are made after the program's static destructors and exit handlers, when the driver
// has shut down. A forked child makes none.
#pragma once

#include <functional>
#include <vector>

namespace warmpool::at_exit {

// Replaces the owner's earlier call.
void add(const void* owner, std::function<void()> call);
void remove(const void* owner) noexcept;

// Programs call exit from signal handlers, and the interrupted thread may hold a pool's lock for
// good. So in a handler each call gets a thread and a few seconds. False if one was abandoned; it
// must own what it uses.
bool make(const std::vector<std::function<void()>>& calls) noexcept;

}  // namespace warmpool::at_exit
