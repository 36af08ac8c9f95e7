#pragma once

#include "sim/machine/objects.hpp"

namespace warmpool::sim {

// These take no lock. The context found may be inactive or faulted; null names the current one.
Context& find_context(CUcontext handle);
void require_usable(const Context& context);
Context& usable_context(CUcontext handle = nullptr);

// Ends the context's work, and destroys its captures, streams, events, cuMemAlloc blocks, and
// pinned and managed memory.
void deactivate(Context& context);

}  // namespace warmpool::sim
