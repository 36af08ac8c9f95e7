// Keeps each device's default pool of cudaMallocAsync from giving its memory back at every wait, by
// raising its release threshold. Call these only in Mode::serve.
#pragma once

#include <cuda.h>

#include <optional>

#include "base/units.hpp"

namespace warmpool::preload::driver_pools {

// A null pool is the current one of the stream's device. Most calls ask the driver only for that
// device.
void before_allocation(CUstream stream, CUmemoryPool pool, Bytes bytes) noexcept;
// For any free that went to the driver.
void after_free() noexcept;

// Whether the pool's threshold is the preload's. The program's own is then zero.
bool is_raised(CUmemoryPool pool) noexcept;
// The program is about to set this pool's threshold, which is never changed again.
void leave_to_program(CUmemoryPool pool) noexcept;
void forget(CUmemoryPool destroyed) noexcept;

// Before cuMemGetInfo. Nothing tells how much of a pool with live blocks could go back, so such a
// pool gives it back now.
void before_counting_free_memory() noexcept;
// What the current device's pool holds, if none of it is in use.
Bytes unused_bytes() noexcept;

// These return whether any memory went back. The driver keeps a freed block until a wait has shown
// that its stream is past the free, so the second waits for the current context.
bool give_back() noexcept;
bool give_back_after_wait() noexcept;

// Leaves the device's pool, or every device's, as it would be without the preload.
void before_context_end(std::optional<int> device) noexcept;

}  // namespace warmpool::preload::driver_pools
