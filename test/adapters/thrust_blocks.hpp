// A block from each of Thrust's ways to allocate. One test program compiles this twice, with and
// without <warmpool/redirect_thrust.hpp>, so that the linker sees both versions of Thrust.
#pragma once

#include <thrust/device_allocator.h>
#include <thrust/memory.h>
#include <thrust/system/cuda/execution_policy.h>
#include <thrust/system/cuda/memory_resource.h>

#include "warmpool/warmpool.h"

namespace warmpool {

struct PooledBlocks {
  bool vector = false;
  bool managed = false;
  bool pinned = false;
  bool temporary = false;
};

PooledBlocks pooled_blocks_of_plain_thrust();

template <typename Resource>
static bool is_pooled_by(int (*owns)(const void*)) {
  Resource resource;
  const auto block = resource.allocate(512);
  const bool pooled = owns(block.get()) != 0;
  resource.deallocate(block, 512);
  return pooled;
}

template <typename Policy>
static bool has_pooled_temporaries(Policy policy) {
  const auto [block, count] = thrust::get_temporary_buffer<int>(policy, 100);
  const bool pooled = warmpool_owns(block.get()) != 0;
  thrust::return_temporary_buffer(policy, block, count);
  return pooled;
}

static PooledBlocks pooled_blocks() {
  thrust::device_allocator<int> allocator;
  const thrust::device_ptr<int> block = allocator.allocate(100);
  const bool vector = warmpool_owns(block.get()) != 0;
  allocator.deallocate(block, 100);
  return {vector, is_pooled_by<thrust::cuda::universal_memory_resource>(warmpool_managed_owns),
          is_pooled_by<thrust::cuda::universal_host_pinned_memory_resource>(warmpool_host_owns),
          has_pooled_temporaries(thrust::cuda::par)};
}

}  // namespace warmpool
