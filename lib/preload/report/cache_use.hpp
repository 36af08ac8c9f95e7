#pragma once

#include <array>
#include <cstdint>

#include "base/memory_kind.hpp"
#include "preload/report/counts.hpp"

namespace warmpool::preload {

// What the cache did for one kind of memory, or would have done. A miss is an allocation that takes
// new memory from the driver, and a hit is one that does not.
struct CacheUse {
  std::uint64_t hits = 0;
  std::uint64_t misses = 0;
  Clock::duration saved{};  // An estimate. It is negative if the pool cost more than it saved.
};

// In the order of `kMemoryKinds`.
using CacheUses = std::array<CacheUse, kMemoryKinds.size()>;

}  // namespace warmpool::preload
