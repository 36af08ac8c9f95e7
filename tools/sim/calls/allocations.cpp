#include "sim/calls/allocations.hpp"

#include "sim/calls/captures.hpp"
#include "sim/calls/contexts.hpp"
#include "sim/calls/devices.hpp"
#include "sim/calls/streams.hpp"
#include "sim/checker/work.hpp"
#include "sim/machine/progress.hpp"
#include "sim/machine/regions.hpp"

namespace warmpool::sim {
namespace {

constexpr std::size_t kAlignment = 512;
constexpr std::size_t kLargestInChunk = kGranularity / 2;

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

CUdeviceptr take_from_chunk(Context& context, std::size_t bytes) {
  for (auto& [begin, chunk] : context.chunks) {
    if (chunk.used_bytes + bytes > kGranularity) continue;
    if (const auto address = chunk.free.take(bytes, kAlignment)) {
      chunk.used_bytes += bytes;
      return *address;
    }
  }
  const CUdeviceptr begin = take_pages(context.device.get(), kGranularity);
  context.chunks.emplace(begin, Chunk{{begin + bytes, kGranularity - bytes}, bytes});
  return begin;
}

void give_to_chunk(Context& context, CUdeviceptr address, std::size_t bytes) {
  const CUdeviceptr begin = address - address % kGranularity;
  Chunk& chunk = context.chunks.at(begin);
  chunk.free.give(address, bytes);
  chunk.used_bytes -= bytes;
  if (chunk.used_bytes > 0) return;
  context.chunks.erase(begin);
  give_pages(context.device.get(), begin, kGranularity);
}

void give_back(CUdeviceptr address, const Region& block) {
  const std::size_t bytes = block.physical->bytes;
  if (block.opens > 0) {
    state().memory.addresses.give(address, round_up(bytes, kGranularity));
  } else if (bytes <= kLargestInChunk) {
    give_to_chunk(*block.owner, address, round_up(bytes, kAlignment));
  } else {
    give_pages(block.physical->device, address, round_up(bytes, kGranularity));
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
  const CUdeviceptr address = bytes <= kLargestInChunk
                                  ? take_from_chunk(context, round_up(bytes, kAlignment))
                                  : take_pages(context.device.get(), round_up(bytes, kGranularity));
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
    if (address == 0) return;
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
    if (address == 0) return;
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
    if (entry == nullptr) return CUDA_ERROR_NOT_FOUND;
    if (begin != nullptr) *begin = entry->first;
    if (bytes != nullptr) *bytes = entry->second.physical->bytes;
    return CUDA_SUCCESS;
  });
}

}  // namespace warmpool::sim
