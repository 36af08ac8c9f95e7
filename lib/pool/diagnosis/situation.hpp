// The facts that a diagnosis is made from. The pool gathers them when it runs out of memory, and
// the tools from a snapshot or a trace.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/memory_kind.hpp"
#include "pool/diagnosis/growth.hpp"
#include "record/conditions.hpp"
#include "record/label.hpp"

namespace warmpool::diagnosis {

// With no stack, all the blocks of a tag; the empty tag has the untagged ones. With a stack, one
// call site, whose blocks are also among those of its tag.
struct Holder {
  Label label{};
  std::uint64_t live_bytes = 0;
  std::uint64_t live_blocks = 0;
  std::optional<Growth> growth{};
};

struct Situation {
  MemoryKind kind = MemoryKind::device;
  int device = 0;
  std::string backing{};
  std::string framework{};        // From `framework_of`; empty unless the Python package is in use.
  std::uint64_t asked_bytes = 0;  // The allocation that failed, or 0 if its size is not known.
  bool failed = false;
  bool has_times = true;  // If it is false, a Growth counts events in place of nanoseconds.

  std::uint64_t live_bytes = 0;
  std::uint64_t live_blocks = 0;
  std::uint64_t graph_bytes = 0;
  std::uint64_t graphs = 0;
  std::uint64_t reserved_bytes = 0;
  std::uint64_t total_bytes = 0;  // Of the memory that the pool draws on, or 0 if it is not known.
  Conditions conditions{};
  std::vector<Holder> holders{};  // The largest tags and call sites, the largest first.
};

// The Python package begins its tags with a framework's name, such as "torch". Other tags give
// nothing.
std::string_view framework_of(std::string_view tag);

// The most that the pool could reserve: with no limit and no headroom, and as things are. They are
// UINT64_MAX if nothing is known to bound them.
std::uint64_t obtainable_bytes(const Situation& situation);
std::uint64_t ceiling_bytes(const Situation& situation);

// Adds the holders of another arena. Two with the same label become one.
void add_holders(std::vector<Holder>& holders, std::vector<Holder> more);

// The tags or the call sites that grow, those that have grown most first.
std::vector<const Holder*> growing_holders(const Situation& situation, bool call_sites);
// The tags that grow or, if none does, the call sites. So no block counts twice.
std::vector<const Holder*> leaking_holders(const Situation& situation);

// The holder to blame, or null: the first of those or, if the program did not give that tag, the
// call site that accounts for most of its growth.
const Holder* chief_leaker(const Situation& situation);

// How long until the pool is full, if the holders that grow keep their rates.
std::optional<double> seconds_until_full(const Situation& situation);

}  // namespace warmpool::diagnosis
