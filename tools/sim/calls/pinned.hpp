#pragma once

#include "sim/machine/objects.hpp"

namespace warmpool::sim {

// Frees the context's host allocations, and ends its registrations. Needs the lock.
void free_pinned(const Context& context);

}  // namespace warmpool::sim
