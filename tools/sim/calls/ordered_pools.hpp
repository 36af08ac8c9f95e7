// The driver's stream-ordered pools, and graphs' allocations. All of it needs the lock.
#pragma once

#include "sim/machine/objects.hpp"

namespace warmpool::sim {

// Returns false unless the block is a pool's or a graph's. Without a stream it is free at once.
bool free_ordered_block(CUdeviceptr address, Stream* stream);

// What the end of each stream, event and context synchronization does.
void release_above_thresholds();

// For a launch or an upload.
void reserve_for_graph(const Executable& executable, const Stream& stream);
void note_graph_launch(const Executable& executable, const Stream& stream);

}  // namespace warmpool::sim
