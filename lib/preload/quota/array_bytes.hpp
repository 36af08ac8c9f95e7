#pragma once

#include <cuda.h>

#include "base/units.hpp"

namespace warmpool::preload::quota {

// The bytes of an array's elements. The driver tells an array's real size, with its padding, only
// if the array has no memory of its own; this gives zero for such an array.
Bytes array_bytes(const CUDA_ARRAY3D_DESCRIPTOR& shape, unsigned levels) noexcept;

}  // namespace warmpool::preload::quota
