// The library's fork handlers, and their order. See Note [Fork].
#pragma once

namespace warmpool::process {

using ForkHandler = void (*)() noexcept;

// What a child does first, in this order.
enum class ChildStep {
  phase,        // Cuts itself off from the driver.
  other_copy,   // Stops logging, if the copy that owns the default pools has started CUDA.
  trace,        // Closes the trace that its parent is writing.
  publication,  // Lets go of its parent's published figures.
  preload,      // Starts its own counts.
};

// Sets the handler of one step. Setting it again does no harm.
void in_forked_child(ChildStep step, ForkHandler handler) noexcept;

// What the parent does before and after each fork; see Note [Inheritance].
void around_fork(ForkHandler before, ForkHandler after) noexcept;

}  // namespace warmpool::process
