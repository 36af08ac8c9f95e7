#pragma once

#include "pool/kind_pools.hpp"

namespace warmpool::detail {

// Gives a managed block with nothing left of its last owner's advice. With a stream, it also starts
// to move the block to the pool's device.
void* allocate_managed(KindPools& pools, Bytes bytes, Alignment alignment,
                       std::optional<Stream> prefetch_on);

}  // namespace warmpool::detail
