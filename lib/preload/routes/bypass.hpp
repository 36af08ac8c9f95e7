// Routes to the driver that would bypass the hooks. A free on such a route gives the driver a block
// that the pool still counts as its own, and a capture begun on one is broken by the pool's wait.
// So each is either led to the hooks, or found before the first block is pooled.
#pragma once

#include "preload/hook/real_driver.hpp"

namespace warmpool::preload::bypass {

// Why the hooks cannot see every call of this process, or null. It calls other libraries' dlsym,
// which may call ours, so the caller must hold no lock.
const char* find(const RealDriver& driver) noexcept;

// Rewrites the driver's own symbol table to name the hooks, for good. Call it before a look-up that
// this table may answer. Returns false if no driver is loaded.
bool lead_to_hooks() noexcept;

// Call it before a library is loaded with RTLD_DEEPBIND, which binds that library to the driver and
// to glibc's dlsym.
void expect_deep_binding() noexcept;

}  // namespace warmpool::preload::bypass
