#pragma once

#include <cuda.h>

#include <cstddef>

namespace warmpool::sim {

// Forgets the advice and the prefetches of managed pages that are being unmapped. Needs the lock.
void forget_advice(CUdeviceptr address, std::size_t bytes);

}  // namespace warmpool::sim
