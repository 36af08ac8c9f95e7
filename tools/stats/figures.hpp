// What follows from a snapshot's figures, for every form of output.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "inspect/snapshot/snapshot.hpp"

namespace warmpool::command {

// How the memory that a pool draws on is used: a device's, the host's, or both. The three parts add
// up to the total, unless the pools and the free bytes, which are read a moment apart, exceed it.
struct MemoryUse {
  std::uint64_t total_bytes = 0;
  std::uint64_t pools_bytes = 0;  // Reserved by all of this process's pools.
  std::optional<std::uint64_t> free_bytes;
  std::optional<std::uint64_t> outside_bytes;
};

MemoryUse use_of(const Snapshot& snapshot, const PoolSnapshot& pool);

// How old the figures are.
std::uint64_t age_in_milliseconds(const Snapshot& snapshot);

// Returns "device 0", "pinned" or "managed 0".
std::string memory_of(const PoolSnapshot& pool);

bool was_used(const PoolSnapshot& pool);

struct Holder {
  Label label;
  Holding live;
};

// Both put the largest holder first. The holders by tag have no stacks, and add up to the live
// bytes. The holders by stack have only the sampled blocks.
std::vector<Holder> holders_by_tag(const Snapshot& snapshot, const PoolSnapshot& pool);
std::vector<Holder> holders_by_stack(const Snapshot& snapshot, const PoolSnapshot& pool);

// The allocations that neither a thread cache nor a stream heap served.
std::uint64_t misses_of(const Stats& stats);

std::uint64_t count_in(const Latency& latency);
// A time that this share of the slow paths did not exceed.
std::uint64_t nanoseconds_for(const Latency& latency, double share);

// Who holds the memory of each pool that is short of it, and what to change.
// The lines are printable.
std::vector<std::string> advice_for(const Snapshot& snapshot);

}  // namespace warmpool::command
