// Which of an unchanged program's copies are worth staging. `observe` predicts from these too.
#pragma once

#include "base/units.hpp"

namespace warmpool {

// Below this the staged path is the driver's own anyway.
inline constexpr Bytes kSmallestStaged = 2 * kMiB;

// Pinning the block and starting the workers take about 6 ms. Once earlier copies add up to this
// much, a background thread does both, and staging begins when it has finished.
inline constexpr Bytes kBytesBeforeTheStart = 16 * kMiB;

// Staging saves about 50 us for each MiB. So from this sum on, a copy waits for the start.
inline constexpr Bytes kBytesThatRepayTheStart = 192 * kMiB;

}  // namespace warmpool
