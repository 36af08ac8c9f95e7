// The `limit` setting, as one quota for each device. The pools count their own memory against it,
// the ledger counts what passes through, and driver_memory.hpp what the driver reserves by itself.
#pragma once

#include <atomic>

#include "base/process/phase.hpp"
#include "memory/quota.hpp"

namespace warmpool::preload::quota {

// Set before the mode becomes `serve`, whose release publishes it.
extern std::atomic<bool> is_set;

// At exit and in a forked child no lock may be taken, so nothing is counted there.
inline bool applies() noexcept {
  return is_set.load(std::memory_order_relaxed) && !process::cuda_is_gone();
}

// Null without a limit, and if CUDA has not started or has no such device.
Quota* of(int device) noexcept;

// What the program is told of a device that has `total` bytes.
Bytes total_as_told(Bytes total) noexcept;

// Gives back free memory until the bytes fit in the device's quota, and returns whether they do.
// It may wait for the device, so no lock may be held.
bool make_room_for(int device, Bytes bytes) noexcept;

// How often a call makes room before it fails, since other threads may take that room.
inline constexpr int kMostTries = 5;

}  // namespace warmpool::preload::quota
