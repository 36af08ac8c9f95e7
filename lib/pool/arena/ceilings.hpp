// How far a pool may grow before it tries harder to reuse what it has. These figures keep the
// promise in docs/memory.md.
#pragma once

#include <cstdint>

#include "base/units.hpp"

namespace warmpool {

// What the program has shown that it needs, and what serving it has cost.
struct Demand {
  Bytes peak_live = 0;  // With the block that is being asked for.
  Bytes warm = 0;
  Bytes out_of_reach = 0;  // Freed, but held by graphs or behind streams that cannot be fenced.
  bool several_threads = false;
  std::uint64_t allocations = 0;
  std::uint64_t page_moves = 0;
};

// Each ceiling is a number of reserved bytes.
struct Ceilings {
  // Up to here the pool grows rather than disturb a busy stream or wait for one.
  Bytes ample = 0;
  // Up to here the pool grows rather than move pages.
  Bytes unmoved = 0;
  // The pool grows past this only when nothing else serves the request.
  Bytes bound = 0;
};

struct CeilingRules {
  bool reuse_needs_finished = false;
  bool compact = false;
};

Ceilings ceilings_for(const Demand& demand, const CeilingRules& rules) noexcept;

// What a warm-up reserves for a run that has needed `cold`. Small pages leave a cold run next to no
// slack, and a warm one does not place every block alike.
constexpr Bytes with_warm_margin(Bytes cold) { return cold + round_up(cold / 256, 2 * kMiB); }

}  // namespace warmpool
