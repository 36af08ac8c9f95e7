// Reserved addresses, physical memory, and mappings between them. None of it belongs to a context.
#include <span>

#include "sim/calls/devices.hpp"
#include "sim/checker/work.hpp"
#include "sim/machine/regions.hpp"

namespace warmpool::sim {
namespace {

void require_support() { require(state().machine.virtual_memory, CUDA_ERROR_NOT_SUPPORTED); }

void require_pages(CUdeviceptr address, std::size_t bytes) {
  require(bytes > 0 && bytes % kGranularity == 0 && address % kGranularity == 0);
}

CUdevice device_at(const CUmemLocation& location) {
  require(location.type == CU_MEM_LOCATION_TYPE_DEVICE);
  find_device(location.id);
  return location.id;
}

void drop_reference(Physical& physical) {
  if (--physical.references == 0 && !physical.imported) refund(physical.device, physical.bytes);
}

bool is_reserved(CUdeviceptr address, std::size_t bytes) {
  const auto& reservations = state().memory.reservations;
  const auto next = reservations.upper_bound(address);
  if (next == reservations.begin()) return false;
  const auto& [begin, size] = *std::prev(next);
  return bytes <= size && address - begin <= size - bytes;
}

bool has_mappings(CUdeviceptr address, std::size_t bytes) {
  const auto& regions = state().memory.regions;
  const auto next = regions.lower_bound(address);
  return region_at(address) != nullptr || (next != regions.end() && next->first - address < bytes);
}

void require_whole_mappings(CUdeviceptr address, std::size_t bytes) {
  require_pages(address, bytes);
  bool whole = true;
  const bool mapped =
      for_each_region(address, bytes, [&](const Region& region, auto, auto count, auto) {
        whole = whole && region.owner == nullptr && count == region.physical->bytes;
      });
  if (!mapped)
    reject("a mapping in the range at", to_handle<void*>(address), CUDA_ERROR_INVALID_VALUE);
  require(whole);
}

}  // namespace

WARMPOOL_SIM_API CUresult
cuMemGetAllocationGranularity(std::size_t* granularity, const CUmemAllocationProp* properties,
                              CUmemAllocationGranularity_flags /*option*/) {
  return locked_call("cuMemGetAllocationGranularity", [&] {
    require_support();
    device_at(required(properties).location);
    required(granularity) = kGranularity;
  });
}

WARMPOOL_SIM_API CUresult cuMemAddressReserve(CUdeviceptr* address, std::size_t bytes,
                                              std::size_t alignment, CUdeviceptr hint,
                                              unsigned long long flags) {
  return locked_call("cuMemAddressReserve", [&] {
    require_support();
    require_pages(hint, bytes);
    require(address != nullptr && flags == 0 && (alignment & (alignment - 1)) == 0);
    require(bytes <= state().machine.largest_reservation, CUDA_ERROR_OUT_OF_MEMORY);
    Memory& memory = state().memory;
    const std::size_t step = std::max(alignment, kGranularity);
    const bool at_hint = hint % step == 0 && memory.addresses.take_at(hint, bytes);
    const auto taken = at_hint ? hint : memory.addresses.take(bytes, step);
    require(taken.has_value(), CUDA_ERROR_OUT_OF_MEMORY);
    memory.reservations[*taken] = bytes;
    *address = *taken;
  });
}

WARMPOOL_SIM_API CUresult cuMemAddressFree(CUdeviceptr address, std::size_t bytes) {
  return locked_call("cuMemAddressFree", [&] {
    Memory& memory = state().memory;
    const auto found = memory.reservations.find(address);
    if (found == memory.reservations.end()) {
      reject("reservation", to_handle<void*>(address), CUDA_ERROR_INVALID_VALUE);
    }
    require(found->second == bytes && !has_mappings(address, bytes));
    memory.reservations.erase(found);
    memory.addresses.give(address, bytes);
  });
}

WARMPOOL_SIM_API CUresult cuMemCreate(CUmemGenericAllocationHandle* handle, std::size_t bytes,
                                      const CUmemAllocationProp* properties,
                                      unsigned long long flags) {
  return locked_call("cuMemCreate", [&] {
    require_support();
    require_pages(0, bytes);
    require(handle != nullptr && flags == 0);
    require(required(properties).type == CU_MEM_ALLOCATION_TYPE_PINNED);
    const Machine& machine = state().machine;
    const auto types = properties->requestedHandleTypes;
    const bool exportable = types == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
    require(types == CU_MEM_HANDLE_TYPE_NONE || (exportable && machine.posix_descriptors),
            CUDA_ERROR_NOT_SUPPORTED);
    require(properties->allocFlags.gpuDirectRDMACapable == 0 || machine.rdma,
            CUDA_ERROR_NOT_SUPPORTED);
    auto physical = std::make_shared<Physical>();
    physical->exportable = exportable;
    physical->device = device_at(properties->location);
    physical->bytes = bytes;
    charge(physical->device, bytes);
    *handle = physical->handle = new_id();
    state().memory.handles[*handle] = std::move(physical);
  });
}

WARMPOOL_SIM_API CUresult cuMemRelease(CUmemGenericAllocationHandle handle) {
  return locked_call("cuMemRelease", [&] {
    // Mappings keep the memory alive, so it is cuMemUnmap that can take it from running work.
    const auto physical = find_physical(handle);
    drop_reference(*physical);
    if (--physical->handle_references == 0) state().memory.handles.erase(handle);
  });
}

WARMPOOL_SIM_API CUresult cuMemRetainAllocationHandle(CUmemGenericAllocationHandle* handle,
                                                      void* address) {
  return locked_call("cuMemRetainAllocationHandle", [&] {
    const RegionEntry* entry = region_at(reinterpret_cast<CUdeviceptr>(address));
    require(handle != nullptr && entry != nullptr && entry->second.physical->handle != 0);
    Physical& physical = *entry->second.physical;
    ++physical.references;
    ++physical.handle_references;
    *handle = physical.handle;
    state().memory.handles[*handle] = entry->second.physical;
  });
}

WARMPOOL_SIM_API CUresult cuMemMap(CUdeviceptr address, std::size_t bytes, std::size_t offset,
                                   CUmemGenericAllocationHandle handle, unsigned long long flags) {
  return locked_call("cuMemMap", [&] {
    require_pages(address, bytes);
    auto physical = find_physical(handle);
    require(offset == 0 && bytes == physical->bytes, CUDA_ERROR_NOT_SUPPORTED);
    require(flags == 0 && is_reserved(address, bytes) && !has_mappings(address, bytes));
    ++physical->references;
    state().memory.regions[address].physical = std::move(physical);
  });
}

WARMPOOL_SIM_API CUresult cuMemUnmap(CUdeviceptr address, std::size_t bytes) {
  return locked_call("cuMemUnmap", [&] {
    require_whole_mappings(address, bytes);
    auto& regions = state().memory.regions;
    auto entry = regions.find(address);
    while (entry != regions.end() && entry->first - address < bytes) {
      check_idle(entry->first, entry->second);
      drop_reference(*entry->second.physical);
      entry = regions.erase(entry);
    }
  });
}

WARMPOOL_SIM_API CUresult cuMemSetAccess(CUdeviceptr address, std::size_t bytes,
                                         const CUmemAccessDesc* grants, std::size_t count) {
  return locked_call("cuMemSetAccess", [&] {
    require(grants != nullptr && count > 0);
    require_whole_mappings(address, bytes);
    std::uint64_t named = 0;
    std::uint64_t granted = 0;
    for (const CUmemAccessDesc& grant : std::span(grants, count)) {
      const std::uint64_t bit = std::uint64_t{1} << device_at(grant.location);
      named |= bit;
      if (grant.flags != CU_MEM_ACCESS_FLAGS_PROT_NONE) granted |= bit;
    }
    for_each_region(address, bytes, [&](const Region& region, auto...) {
      const std::uint64_t peers = granted & ~(std::uint64_t{1} << region.physical->device);
      require(peers == 0 || state().machine.peer_access, CUDA_ERROR_INVALID_DEVICE);
    });
    for_each_region(address, bytes, [&](Region& region, auto...) {
      region.access = (region.access & ~named) | granted;
    });
  });
}

}  // namespace warmpool::sim
