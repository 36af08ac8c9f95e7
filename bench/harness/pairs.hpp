// Allocations with a stream-ordered free, for the kinds of memory that the host can use.
#pragma once

#include <string>

#include "harness/cell.hpp"

namespace warmpool::bench {

using MakerOfKind = std::function<std::unique_ptr<Allocator>()> Contender::*;

/// Adds `family`/THREADS/SIZE, in which each thread allocates and frees on its own stream.
void add_pair_cells(Cells& cells, const std::string& family, MakerOfKind maker);

}  // namespace warmpool::bench
