// Pinned host memory: finding it, and the checks on its use. All of it needs the lock.
#pragma once

#include <algorithm>

#include "sim/machine/state.hpp"

namespace warmpool::sim {

using PinnedEntry = std::pair<const CUdeviceptr, Pinned>;

inline CUdeviceptr address_of(const void* pointer) {
  return reinterpret_cast<CUdeviceptr>(pointer);
}

PinnedEntry* pinned_at(CUdeviceptr address);

// Calls visit(range, offset in it, bytes) for each pinned part. Returns whether there was no gap.
template <class Visit>
bool for_each_pinned(CUdeviceptr address, std::size_t bytes, Visit visit) {
  auto& ranges = state().memory.pinned;
  const PinnedEntry* first = pinned_at(address);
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

// Whether some of these bytes are in a pinned range that does not hold them all.
bool is_partly_pinned(const void* pointer, std::size_t bytes);

// Frees the context's host allocations, and ends its registrations.
void free_pinned(const Context& context);

}  // namespace warmpool::sim
