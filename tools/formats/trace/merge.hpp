// Puts the events of a recorded trace's threads into one order.
#pragma once

#include "formats/trace/blocks.hpp"
#include "formats/trace/trace.hpp"

namespace warmpool {

// Throws TraceFault.
Recording merge_threads(TraceBlocks blocks, const ProgressCallback& progress);

}  // namespace warmpool
