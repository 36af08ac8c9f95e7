// The contexts that the preload serves: primary ones, and those that it has seen created. Any other
// could end unseen, so its calls go to the driver.
#pragma once

#include <vector>

#include "order/wait_gate.hpp"
#include "preload/service/served_context.hpp"

namespace warmpool::preload::service {

using Served = std::shared_ptr<ServedContext>;

// While one exists, no context ends. It is for calls that reach into contexts other than the
// caller's, which the program may end at any time. A thread holds at most one.
class ContextsLast {
 public:
  ContextsLast() noexcept;

 private:
  WaitGate::Pass pass_;
};

// Made if need be. Null if the context is not served, or the pool's driver is gone.
Served served(CUcontext context);

std::vector<Served> all_served();

// Those that the program has created and not destroyed, whether or not it has allocated in them.
std::vector<CUcontext> created_contexts();

// Whether the pool's code may run: it has been used, and this is no forked child.
inline bool may_hold_memory() noexcept { return driver::loaded() != nullptr && !process::forked(); }

// The pools' `Embedding::quick_wait`: cuCtxSynchronize, where that harms nobody.
std::optional<CUresult> quick_wait() noexcept;

}  // namespace warmpool::preload::service
