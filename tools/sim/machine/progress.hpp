// When queued work ends, and what the host learns of it. All of it needs the lock.
#pragma once

#include "sim/machine/state.hpp"

namespace warmpool::sim {

bool is_held(const Clock& work);

// Returns whether the work is over. If it is, the host counts as knowing that from now on.
bool query(Clock& work);

// As `query`, but work that is asked about again and again does finish, or a program that polls
// would never end.
bool poll(Clock& work, int& refusals);

// Finishes the work, and lets the host know. Other calls run while a hold is in the way, so the
// caller must look its objects up again.
void wait(Clock work, const Context& context);

// Ends all of a context's work at once, held or not.
void abort_work(Context& context);

template <class Condition>
void block_while(Condition blocked) {
  if (!blocked()) return;
  state().blocked_threads.add(1);
  while (blocked()) state().unblocked.wait(state().mutex);
  state().blocked_threads.add(-1);
}

}  // namespace warmpool::sim
