// Managed memory's blocks, and the streams to which they are attached. All of it needs the lock.
#pragma once

#include "sim/machine/objects.hpp"

namespace warmpool::sim {

// What cuMemFree does with a managed address.
void wait_and_free_managed(CUdeviceptr address);

// Frees all of the context's managed blocks.
void free_managed(const Context& context);

}  // namespace warmpool::sim
