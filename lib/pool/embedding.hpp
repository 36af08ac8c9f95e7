#pragma once

#include "order/context_wait.hpp"

namespace warmpool {

// What the preload gives a pool that it runs inside another's program. Such a pool differs in
// these ways:
//   - it borrows the program's context, and does not keep it alive;
//   - it is paused around every call that may end that context;
//   - forked children get its live pinned blocks, as they get cudaHostAlloc's;
//   - it logs a shortage, of which the program gets only a code.
struct Embedding {
  CUcontext context = nullptr;  // Null for the device's primary context.
  ContextWait::QuickWait quick_wait = nullptr;
};

}  // namespace warmpool
