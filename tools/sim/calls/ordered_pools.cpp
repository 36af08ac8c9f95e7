#include "sim/calls/ordered_pools.hpp"

#include <utility>

#include "sim/calls/captures.hpp"
#include "sim/calls/devices.hpp"
#include "sim/calls/streams.hpp"
#include "sim/checker/work.hpp"
#include "sim/machine/progress.hpp"

namespace warmpool::sim {
namespace {

constexpr std::size_t kPoolStep = std::size_t{32} << 20;

CUmemoryPool add_pool(CUdevice device, bool is_default) {
  find_device(device);
  auto* const handle = new_handle<CUmemoryPool>();
  state().memory.pools[handle] = {.device = device, .is_default = is_default};
  return handle;
}

CUmemoryPool default_pool_of(CUdevice device) {
  for (const auto& [handle, pool] : state().memory.pools) {
    if (pool.is_default && pool.device == device) return handle;
  }
  return add_pool(device, true);
}

OrderedPool& find_pool(CUmemoryPool handle) {
  OrderedPool& pool = find_object(state().memory.pools, handle, "memory pool");
  if (pool.destroyed) reject("memory pool", handle, CUDA_ERROR_INVALID_VALUE);
  return pool;
}

std::size_t outstanding_in(const OrderedPool& pool) {
  std::size_t bytes = pool.used;
  for (const OrderedPool::Freed& freed : pool.freed) bytes += freed.bytes;
  return bytes;
}

void shrink_pool(OrderedPool& pool, std::size_t keep) {
  const std::size_t kept =
      round_up(std::max(std::min(keep, pool.reserved), outstanding_in(pool)), kPoolStep);
  refund(pool.device, pool.reserved - kept);
  pool.reserved = kept;
}

void take_from_pool(OrderedPool& pool, const Stream& stream, std::size_t bytes) {
  OrderedPool after = pool;
  std::size_t wanted = bytes;
  for (OrderedPool::Freed& freed : after.freed) {
    const std::size_t reused =
        freed.stream_id == stream.id.get() ? std::min(wanted, freed.bytes) : 0;
    freed.bytes -= reused;
    wanted -= reused;
  }
  std::erase_if(after.freed, [](const OrderedPool::Freed& freed) { return freed.bytes == 0; });
  after.used += bytes;
  after.reserved = std::max(after.reserved, round_up(outstanding_in(after), kPoolStep));
  charge(pool.device, after.reserved - pool.reserved);
  pool = std::move(after);
}

CUdeviceptr allocate_ordered_block(CUmemoryPool handle, Stream& stream, std::size_t bytes) {
  if (bytes == 0) return 0;
  require(bytes <= state().machine.device_bytes, CUDA_ERROR_OUT_OF_MEMORY);
  OrderedPool& pool = find_pool(handle);
  if (stream.capture != nullptr) {
    state().graphs.graphs.at(stream.capture->graph).allocated_bytes += bytes;
  } else {
    take_from_pool(pool, stream, bytes);
  }
  Memory& memory = state().memory;
  const auto address = memory.addresses.take(round_up(bytes, kGranularity), kGranularity);
  if (!address) throw Failure{CUDA_ERROR_OUT_OF_MEMORY};
  Region& block = memory.regions[*address];
  block.physical = std::make_shared<Physical>();
  block.physical->device = pool.device;
  block.physical->bytes = bytes;
  block.access = std::uint64_t{1} << pool.device;
  memory.ordered_blocks[*address] = stream.capture != nullptr ? nullptr : handle;
  return *address;
}

GraphBytes& graph_bytes_of(const Stream& stream) {
  return state().memory.graph_bytes[stream.context.get()->device.get()];
}

}  // namespace

bool free_ordered_block(CUdeviceptr address, Stream* stream) {
  Memory& memory = state().memory;
  const auto found = memory.ordered_blocks.find(address);
  if (found == memory.ordered_blocks.end()) return false;
  if (found->second == nullptr) return true;  // Each launch uses the addresses again.
  require(stream == nullptr || stream->capture == nullptr);
  OrderedPool& pool = memory.pools.at(found->second);
  const std::size_t bytes = memory.regions.at(address).physical->bytes;
  if (stream != nullptr) {
    submit(*stream, Work{.bytes = bytes, .target = address});
    pool.freed.push_back({stream->id.get(), work_of(*stream), bytes});
  } else {
    check_idle(address, memory.regions.at(address));
  }
  pool.used -= bytes;
  if (stream == nullptr) shrink_pool(pool, pool.threshold);
  memory.regions.erase(address);
  memory.addresses.give(address, round_up(bytes, kGranularity));
  memory.ordered_blocks.erase(found);
  return true;
}

void release_above_thresholds() {
  for (auto& [handle, pool] : state().memory.pools) {
    std::vector<OrderedPool::Freed> pending;
    for (OrderedPool::Freed& freed : pool.freed) {
      if (!query(freed.work)) pending.push_back(std::move(freed));
    }
    pool.freed = std::move(pending);
    shrink_pool(pool, pool.threshold);
  }
}

void reserve_for_graph(const Executable& executable, const Stream& stream) {
  if (executable.allocated_bytes == 0) return;
  std::size_t& reserved = graph_bytes_of(stream).reserved;
  const std::size_t needed = std::max(reserved, round_up(executable.allocated_bytes, kPoolStep));
  charge(stream.context.get()->device.get(), needed - reserved);
  reserved = needed;
}

void note_graph_launch(const Executable& executable, const Stream& stream) {
  if (executable.allocated_bytes != 0) graph_bytes_of(stream).launches.join(executable.launches);
}

WARMPOOL_SIM_API CUresult cuMemAllocAsync(CUdeviceptr* address, std::size_t bytes,
                                          CUstream handle) {
  return locked_call("cuMemAllocAsync", [&] {
    Stream& stream = stream_for_work(handle);
    require(address != nullptr);
    *address =
        allocate_ordered_block(default_pool_of(stream.context.get()->device.get()), stream, bytes);
  });
}

WARMPOOL_SIM_API CUresult cuMemAllocFromPoolAsync(CUdeviceptr* address, std::size_t bytes,
                                                  CUmemoryPool pool, CUstream handle) {
  return locked_call("cuMemAllocFromPoolAsync", [&] {
    require(address != nullptr);
    *address = allocate_ordered_block(pool, stream_for_work(handle), bytes);
  });
}

WARMPOOL_SIM_API CUresult cuDeviceGetDefaultMemPool(CUmemoryPool* pool, CUdevice device) {
  return locked_call("cuDeviceGetDefaultMemPool",
                     [&] { required(pool) = default_pool_of(device); });
}

WARMPOOL_SIM_API CUresult cuDeviceGetMemPool(CUmemoryPool* pool, CUdevice device) {
  return locked_call("cuDeviceGetMemPool", [&] { required(pool) = default_pool_of(device); });
}

WARMPOOL_SIM_API CUresult cuMemPoolCreate(CUmemoryPool* pool, const CUmemPoolProps* properties) {
  return locked_call("cuMemPoolCreate", [&] {
    require(pool != nullptr && required(properties).location.type == CU_MEM_LOCATION_TYPE_DEVICE);
    *pool = add_pool(properties->location.id, false);
  });
}

WARMPOOL_SIM_API CUresult cuMemPoolDestroy(CUmemoryPool handle) {
  return locked_call("cuMemPoolDestroy", [&] {
    OrderedPool& pool = find_pool(handle);
    require(!pool.is_default);
    pool.destroyed = true;
    pool.threshold = 0;
    shrink_pool(pool, 0);
  });
}

WARMPOOL_SIM_API CUresult cuMemPoolGetAttribute(CUmemoryPool handle, CUmemPool_attribute attribute,
                                                void* value) {
  return locked_call("cuMemPoolGetAttribute", [&] {
    const OrderedPool& pool = find_pool(handle);
    cuuint64_t& answer = required(static_cast<cuuint64_t*>(value));
    if (attribute == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD) {
      answer = pool.threshold;
    } else if (attribute == CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT) {
      answer = pool.reserved;
    } else {
      require(attribute == CU_MEMPOOL_ATTR_USED_MEM_CURRENT, CUDA_ERROR_NOT_SUPPORTED);
      answer = pool.used;
    }
  });
}

WARMPOOL_SIM_API CUresult cuMemPoolSetAttribute(CUmemoryPool handle, CUmemPool_attribute attribute,
                                                void* value) {
  return locked_call("cuMemPoolSetAttribute", [&] {
    forbid_unsafe_call();
    require(attribute == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, CUDA_ERROR_NOT_SUPPORTED);
    find_pool(handle).threshold = required(static_cast<cuuint64_t*>(value));
  });
}

WARMPOOL_SIM_API CUresult cuMemPoolTrimTo(CUmemoryPool handle, std::size_t keep) {
  return locked_call("cuMemPoolTrimTo", [&] {
    forbid_unsafe_call();
    shrink_pool(find_pool(handle), keep);
  });
}

WARMPOOL_SIM_API CUresult cuDeviceGetGraphMemAttribute(CUdevice device,
                                                       CUgraphMem_attribute attribute,
                                                       void* value) {
  return locked_call("cuDeviceGetGraphMemAttribute", [&] {
    find_device(device);
    require(attribute == CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT, CUDA_ERROR_NOT_SUPPORTED);
    required(static_cast<cuuint64_t*>(value)) = state().memory.graph_bytes[device].reserved;
  });
}

WARMPOOL_SIM_API CUresult cuDeviceGraphMemTrim(CUdevice device) {
  return locked_call("cuDeviceGraphMemTrim", [&] {
    find_device(device);
    forbid_unsafe_call();
    GraphBytes& held = state().memory.graph_bytes[device];
    if (query(held.launches)) refund(device, std::exchange(held.reserved, 0));
  });
}

}  // namespace warmpool::sim
