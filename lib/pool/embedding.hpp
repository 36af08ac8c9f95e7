#pragma once

#include "memory/quota.hpp"
#include "order/context_wait.hpp"

namespace warmpool {

// What the preload gives a pool that it runs inside another's program. Such a pool differs in
// these ways:
//   - it borrows the program's context, and does not keep it alive;
//   - it is halted around every call that may end that context;
//   - forked children get its live pinned blocks, as they get cudaHostAlloc's;
//   - under a `limit`, it shares a quota with all else that the program takes of the device;
//   - it logs a shortage, of which the program gets only a code.
struct Embedding {
  CUcontext context = nullptr;  // Null for the device's primary context.
  ContextWait::QuickWait quick_wait = nullptr;
  // Gives null without a limit.
  Quota* (*quota_of)(int device) noexcept = nullptr;
  // Has the quota's other users give back their free memory, and says whether `bytes` now fit.
  bool (*make_room_in_quota)(int device, Bytes bytes) noexcept = nullptr;
};

}  // namespace warmpool
