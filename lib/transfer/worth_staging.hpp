// Which of an unchanged program's copies are worth staging. `observe` predicts from these too.
#pragma once

#include "base/units.hpp"

namespace warmpool {

// Below this the staged path is the driver's own anyway.
inline constexpr Bytes kSmallestStaged = 2 * kMiB;

// Pinning the block and starting the workers cost up to 10 ms, and staging saves about 50 us for
// each MiB.
inline constexpr Bytes kBytesThatRepayTheStart = 192 * kMiB;

}  // namespace warmpool
