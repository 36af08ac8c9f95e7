#include "sim/calls/allocations.hpp"

#include "sim/calls/captures.hpp"
#include "sim/calls/contexts.hpp"
#include "sim/calls/devices.hpp"
#include "sim/calls/managed.hpp"
#include "sim/calls/ordered_pools.hpp"
#include "sim/calls/streams.hpp"
#include "sim/checker/work.hpp"
#include "sim/machine/chunks.hpp"
#include "sim/machine/host_ranges.hpp"
#include "sim/machine/progress.hpp"
#include "sim/machine/regions.hpp"

namespace warmpool::sim {
namespace {

CUdeviceptr take_pages(CUdevice device, std::size_t bytes) {
  charge(device, bytes);
  if (const auto address = state().memory.addresses.take(bytes, kGranularity)) return *address;
  refund(device, bytes);
  throw Failure{CUDA_ERROR_OUT_OF_MEMORY};
}

void give_pages(CUdevice device, CUdeviceptr address, std::size_t bytes) {
  refund(device, bytes);
  state().memory.addresses.give(address, bytes);
}

CUdeviceptr take_block(Context& context, std::size_t bytes) {
  const CUdevice device = context.device.get();
  if (bytes > kLargestInChunk) return take_pages(device, round_up(bytes, kGranularity));
  if (const auto address = take_from_chunks(context.chunks, bytes)) return *address;
  return add_chunk(context.chunks, take_pages(device, kGranularity), bytes);
}

void give_back(CUdeviceptr address, const Region& block) {
  const std::size_t bytes = block.physical->bytes;
  if (block.opens > 0) {
    state().memory.addresses.give(address, round_up(bytes, kGranularity));
  } else if (bytes > kLargestInChunk) {
    give_pages(block.physical->device, address, round_up(bytes, kGranularity));
  } else if (const auto empty = give_to_chunks(block.owner->chunks, address, bytes)) {
    give_pages(block.physical->device, *empty, kGranularity);
  }
}

const Region& find_block(CUdeviceptr address) {
  const RegionEntry* entry = region_at(address);
  if (entry == nullptr || entry->first != address || entry->second.owner == nullptr ||
      entry->second.opens > 0) {
    reject("allocation", to_handle<void*>(address), CUDA_ERROR_INVALID_VALUE);
  }
  return entry->second;
}

}  // namespace

CUdeviceptr allocate_block(Context& context, std::size_t bytes) {
  require(bytes <= kAddressBytes, CUDA_ERROR_OUT_OF_MEMORY);
  const CUdeviceptr address = take_block(context, bytes);
  Region& block = state().memory.regions[address];
  block.owner = &context;
  block.physical = std::make_shared<Physical>();
  block.physical->device = context.device.get();
  block.physical->bytes = bytes;
  return address;
}

void wait_to_free(Context& context) {
  require_usable(context);
  if (!state().machine.frees_wait) return;
  const bool blocks = is_held(context.queued);
  ++context.waiting_frees;
  const CUresult result = result_of([&] { wait(context.queued, context); });
  --context.waiting_frees;
  if (blocks) state().unblocked.notify_all();
  require(result == CUDA_SUCCESS, result);
}

void free_allocations(const Context& context) {
  std::erase_if(state().memory.regions, [&](const RegionEntry& entry) {
    if (entry.second.owner != &context) return false;
    give_back(entry.first, entry.second);
    return true;
  });
}

WARMPOOL_SIM_API CUresult cuMemAlloc_v2(CUdeviceptr* address, std::size_t bytes) {
  return locked_call("cuMemAlloc", [&] {
    Context& context = usable_context();
    forbid_unsafe_call();
    require(address != nullptr && bytes > 0);
    *address = allocate_block(context, bytes);
  });
}

WARMPOOL_SIM_API CUresult cuMemFree_v2(CUdeviceptr address) {
  return locked_call("cuMemFree", [&] {
    if (address == 0 || free_ordered_block(address, nullptr)) return;
    if (managed_at(address) != nullptr) return wait_and_free_managed(address);
    Context& owner = *find_block(address).owner;
    usable_context();
    forbid_unsafe_call();
    wait_to_free(owner);
    const Region& block = find_block(address);
    check_idle(address, block);
    give_back(address, block);
    state().memory.regions.erase(address);
  });
}

WARMPOOL_SIM_API CUresult cuMemFreeAsync(CUdeviceptr address, CUstream handle) {
  return locked_call("cuMemFreeAsync", [&] {
    Stream& stream = stream_for_work(handle);
    if (address == 0 || free_ordered_block(address, &stream)) return;
    require(managed_at(address) == nullptr, CUDA_ERROR_NOT_SUPPORTED);
    const Region& block = find_block(address);
    // A capture can free only what a graph allocated.
    require(stream.capture == nullptr);
    submit(stream, Work{.bytes = block.physical->bytes, .target = address});
    give_back(address, block);
    state().memory.regions.erase(address);
  });
}

WARMPOOL_SIM_API CUresult cuMemGetInfo_v2(std::size_t* free_bytes, std::size_t* total_bytes) {
  return locked_call("cuMemGetInfo", [&] {
    const Device& device = find_device(usable_context().device.get());
    const std::size_t total = state().machine.device_bytes;
    if (free_bytes != nullptr) *free_bytes = total - device.used_bytes;
    if (total_bytes != nullptr) *total_bytes = total;
  });
}

WARMPOOL_SIM_API CUresult cuMemGetAddressRange_v2(CUdeviceptr* begin, std::size_t* bytes,
                                                  CUdeviceptr address) {
  return locked_call("cuMemGetAddressRange", [&] {
    usable_context();
    const RegionEntry* entry = region_at(address);
    const HostEntry* managed = managed_at(address);
    if (entry == nullptr && managed == nullptr) return CUDA_ERROR_NOT_FOUND;
    if (begin != nullptr) *begin = entry != nullptr ? entry->first : managed->first;
    if (bytes != nullptr)
      *bytes = entry != nullptr ? entry->second.physical->bytes : managed->second.bytes;
    return CUDA_SUCCESS;
  });
}

}  // namespace warmpool::sim
