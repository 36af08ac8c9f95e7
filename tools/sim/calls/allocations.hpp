#pragma once

#include "sim/machine/objects.hpp"

namespace warmpool::sim {

// A block that cuMemFree accepts. It needs the lock.
CUdeviceptr allocate_block(Context& context, std::size_t bytes);

// The wait of cuMemFree and its kin, for all of the context's work. Needs the lock.
void wait_to_free(Context& context);

// Frees all of the context's cuMemAlloc blocks. Needs the lock.
void free_allocations(const Context& context);

}  // namespace warmpool::sim
