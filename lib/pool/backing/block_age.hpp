#pragma once

#include <algorithm>
#include <cstdint>

#include "base/units.hpp"

namespace warmpool {

// Of the cached whole blocks, the one with the greatest age goes back first. A small block ages
// more slowly, in proportion to its size: it makes little room, and its next use would be a driver
// call all the same.
constexpr std::uint64_t age_of_block(Bytes size, std::uint64_t frees_since) {
  constexpr Bytes kWorthOneCall = 32 * kMiB;
  return frees_since * (std::min(size, kWorthOneCall) / kUnit);
}

}  // namespace warmpool
