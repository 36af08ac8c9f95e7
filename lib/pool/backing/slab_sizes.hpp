// How large a new slab of pinned memory is.
#pragma once

#include <algorithm>

#include "base/units.hpp"

namespace warmpool {

// Pinning costs most of a millisecond however little it is, so a slab serves several requests. It
// is a small share of the pool, which bounds what the last one leaves unused.
constexpr Bytes slab_step(Bytes reserved) {
  constexpr Bytes kShareOfPool = 32;
  constexpr Bytes kLargestStep = 64 * kMiB;
  return std::min(reserved / kShareOfPool, kLargestStep);
}

// A request that has outgrown a free slab by less than this share will probably grow again, so its
// new slab has that much to spare.
inline constexpr Bytes kSlabGrowthShare = 4;

constexpr Bytes smallest_outgrown_by(Bytes size) { return size - size / kSlabGrowthShare; }

// A multiple of the piece, so that blocks of one size fill it.
constexpr Bytes slab_for(Bytes piece, Bytes step, bool growing) {
  if (growing) piece = round_up(piece + piece / kSlabGrowthShare, kUnit);
  return std::max(step / piece, Bytes{1}) * piece;
}

}  // namespace warmpool
