#pragma once

#include "transfer/copy_workers.hpp"
#include "transfer/marks.hpp"

namespace warmpool::transfer {

// Copies the runs through the pinned `block`, with the help of `workers` if not null. When it
// returns or throws nothing uses the runs' host memory, but the stream may still use the block.
void stage(Direction direction, std::span<const Run> runs, const ChunkPlan& plan, std::byte* block,
           Marks& marks, CopyWorkers* workers);

}  // namespace warmpool::transfer
