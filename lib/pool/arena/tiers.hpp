#pragma once

#include <memory>
#include <optional>

#include "pool/arena/hit_switch.hpp"
#include "pool/arena/inheritance.hpp"
#include "pool/arena/uses.hpp"
#include "pool/backing/backing_store.hpp"
#include "pool/graph/graph_memory.hpp"
#include "share/exports.hpp"

namespace warmpool {

// All the places where an arena's memory can be. Each does its own locking.
struct Tiers {
  Tiers(std::uint64_t serial, ArenaParts& its_parts)
      : hits(serial), parts(its_parts), shared(parts), uses(parts.blocks), exports(parts.context) {}

  // Moves what graphs and forked children have let go of to the shared heap.
  void collect_from_graphs();

  // Whether any freed memory is still waiting for a stream.
  [[nodiscard]] bool has_unfinished() { return shared.lock()->has_unfinished(); }

  // The figures of `Stats` that say where the memory is. Asks the driver nothing.
  Stats sample();

  // How much could be allocated if all free memory were usable.
  [[nodiscard]] Bytes available();

  // Fits the budget for leases to the limit, the warm bytes and the reserved bytes. Call it after
  // one of them has changed.
  void review_budget();
  void keep_leases_within_room();

  // Throws std::logic_error if the heaps are inconsistent. No other thread may be in the pool.
  void verify();

  alignas(64) HitSwitch hits;
  ArenaParts& parts;
  SharedHeap shared;
  Uses uses;
  GraphMemory graphs;
  Exports exports;
  std::unique_ptr<BackingStore> backing;   // Null until the arena is open.
  std::optional<Inheritance> inheritance;  // Only of the host's memory.
};

}  // namespace warmpool
