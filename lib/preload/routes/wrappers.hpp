// A library may wrap a driver call by defining its symbol, as MPICH does cuMemFree. The preload's
// symbol hides the wrapper's, so the preload hands the call on. The wrapper then finds the driver's
// function by dlsym and gets the hook: it sees the program's calls, and none of the pool's.
#pragma once

#include <cstddef>

#include "preload/hook/real_driver.hpp"

namespace warmpool::preload {

// Whether `object` defines a hooked call, and is neither the preload nor the driver. `driver` may
// be null.
bool has_wrappers(const LoadedObject& object, const RealDriver* driver) noexcept;

// Where a linked call from the code at `caller` must go in place of the hook with that index in
// `hooks()`. Usually null. Only a library's first call is slow.
void* wrapper_for(const void* caller, std::size_t hook) noexcept;

}  // namespace warmpool::preload
