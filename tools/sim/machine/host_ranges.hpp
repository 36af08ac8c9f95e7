// Finding the pinned or managed memory at an address. All of it needs the lock.
#pragma once

#include <algorithm>

#include "sim/machine/state.hpp"

namespace warmpool::sim {

using HostEntry = std::pair<const CUdeviceptr, HostRange>;

inline CUdeviceptr address_of(const void* pointer) {
  return reinterpret_cast<CUdeviceptr>(pointer);
}

inline HostEntry* host_range_at(CUdeviceptr address) {
  auto& ranges = state().memory.host_ranges;
  auto found = ranges.upper_bound(address);
  if (found == ranges.begin()) return nullptr;
  --found;
  return address - found->first < found->second.bytes ? &*found : nullptr;
}

inline HostEntry* managed_at(CUdeviceptr address) {
  HostEntry* entry = host_range_at(address);
  return entry != nullptr && entry->second.managed ? entry : nullptr;
}

// Calls visit(range, offset in it, bytes) for each part. Returns whether there was no gap.
template <class Visit>
bool for_each_host_range(CUdeviceptr address, std::size_t bytes, Visit visit) {
  auto& ranges = state().memory.host_ranges;
  const HostEntry* first = host_range_at(address);
  const CUdeviceptr end = address + bytes;
  std::size_t visited = 0;
  for (auto range = ranges.lower_bound(first != nullptr ? first->first : address);
       range != ranges.end() && range->first < end; ++range) {
    const CUdeviceptr from = std::max(address, range->first);
    const std::size_t count = std::min(end, range->first + range->second.bytes) - from;
    visit(range->second, from - range->first, count);
    visited += count;
  }
  return visited == bytes;
}

// Whether some of these bytes are in a range that does not hold them all.
inline bool is_partly_in_host_range(const void* pointer, std::size_t bytes) {
  bool partly = false;
  for_each_host_range(
      address_of(pointer), bytes,
      [&](const HostRange&, auto /*offset*/, auto count) { partly |= count != bytes; });
  return partly;
}

}  // namespace warmpool::sim
