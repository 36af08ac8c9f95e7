// Which copies are worth staging. `observe` predicts from these too.
#pragma once

#include "base/units.hpp"
#include "transfer/route.hpp"

namespace warmpool {

// From this size on, staging beats the driver even if the workers must be woken first. The size is
// larger to the device, because the program's next write to the source is slower after other cores
// have read it.
constexpr Bytes smallest_staged(transfer::Direction direction) {
  return direction == transfer::Direction::to_device ? 2 * kMiB : 512 * kKiB;
}

// Pinning the block and starting the workers take about 6 ms. Once an unchanged program's copies
// add up to this much, a background thread does both, and staging begins when it has finished.
inline constexpr Bytes kBytesBeforeTheStart = 16 * kMiB;

// Staging saves about 50 us for each MiB. So from this sum on, a copy waits for the start.
inline constexpr Bytes kBytesThatRepayTheStart = 192 * kMiB;

}  // namespace warmpool
