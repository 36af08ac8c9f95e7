// Questions about the driver's own stream-ordered pools. They throw Error, and callers make them in
// a `driver::Scope`, so that no capture breaks.
#pragma once

#include <optional>

#include "base/units.hpp"
#include "driver/context.hpp"

namespace warmpool::preload::driver_pools {

inline constexpr int kMostDevices = 64;

// Whether the library's table of driver calls works. If not, no lock may be taken either.
inline bool can_ask() noexcept { return driver::loaded() != nullptr && !process::cuda_is_gone(); }

CUmemoryPool default_of(int device);
Bytes attribute_of(CUmemoryPool pool, CUmemPool_attribute attribute);
void trim_to(CUmemoryPool pool, Bytes keep);

inline Bytes reserved_by(CUmemoryPool pool) {
  return attribute_of(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT);
}
inline Bytes used_of(CUmemoryPool pool) {
  return attribute_of(pool, CU_MEMPOOL_ATTR_USED_MEM_CURRENT);
}

// These give nothing where the program's own call is bound to fail.
std::optional<int> current_device() noexcept;
std::optional<int> device_of(CUstream stream) noexcept;

}  // namespace warmpool::preload::driver_pools
