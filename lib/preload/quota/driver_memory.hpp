// What the driver reserves by itself, for its stream-ordered pools and for graphs' allocations. It
// counts against the quota by the driver's own figures. Call these only if `quota::applies()`.
#pragma once

#include <cuda.h>

#include "preload/quota/ledger.hpp"

namespace warmpool::preload::driver_memory {

// The driver gives memory back unseen, so the counts may be too high until they are made again.
void recount(int device) noexcept;
// Gives back what is unused. Returns whether there may be more after a wait.
bool trim(int device) noexcept;

// Makes a stream-ordered allocation if it fits. A null pool is the current one of the stream's
// device.
CUresult allocate(const CUdeviceptr* address, Bytes bytes, CUmemoryPool pool, CUstream stream,
                  const ledger::Call& call) noexcept;

void note_pool(CUmemoryPool pool, int device) noexcept;
CUresult destroy_pool(CUmemoryPool pool, const ledger::Call& call) noexcept;

// For an allocation node, which takes its memory only at a launch. Returns whether it could ever
// fit.
bool admit_graph_allocation(int device, Bytes bytes) noexcept;
// Makes a launch or an upload if the graph's allocations fit.
CUresult launch(CUgraphExec graph, CUstream stream, const ledger::Call& call) noexcept;

}  // namespace warmpool::preload::driver_memory
