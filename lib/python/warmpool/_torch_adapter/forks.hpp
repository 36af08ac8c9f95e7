#pragma once

#include <pthread.h>

namespace warmpool::python {

// Frees do nothing in a child that was forked after CUDA's start. A DataLoader's worker may collect
// its parent's tensors, and a lock may be held there for ever.
inline bool in_forked_child = false;

// Call it when CUDA starts. A child that is forked earlier may start CUDA for itself.
inline void watch_for_forks() {
  [[maybe_unused]] static const int watching =
      pthread_atfork(nullptr, nullptr, [] { in_forked_child = true; });
}

}  // namespace warmpool::python
