// Finding the memory behind an address. All of it needs the lock.
#pragma once

#include <algorithm>

#include "sim/machine/state.hpp"

namespace warmpool::sim {

using RegionEntry = std::pair<const CUdeviceptr, Region>;

inline RegionEntry* region_at(CUdeviceptr address) {
  auto& regions = state().memory.regions;
  auto found = regions.upper_bound(address);
  if (found == regions.begin()) return nullptr;
  --found;
  return address - found->first < found->second.physical->bytes ? &*found : nullptr;
}

inline std::shared_ptr<Physical> find_physical(CUmemGenericAllocationHandle handle) {
  const auto found = state().memory.handles.find(handle);
  if (found == state().memory.handles.end()) {
    reject("memory handle", to_handle<void*>(handle), CUDA_ERROR_INVALID_VALUE);
  }
  return found->second;
}

// Calls visit(region, offset in it, bytes, bytes visited before). Returns false at the first gap.
template <class Visit>
bool for_each_region(CUdeviceptr address, std::size_t bytes, Visit visit) {
  for (std::size_t done = 0; done < bytes;) {
    RegionEntry* entry = region_at(address + done);
    if (entry == nullptr) return false;
    const std::size_t offset = address + done - entry->first;
    const std::size_t count = std::min(bytes - done, entry->second.physical->bytes - offset);
    visit(entry->second, offset, count, done);
    done += count;
  }
  return true;
}

}  // namespace warmpool::sim
