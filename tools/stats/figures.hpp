// What follows from a snapshot's figures, for every form of output.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "inspect/snapshot/snapshot.hpp"

namespace warmpool::command {

// A device's memory, or for pinned pools the host's. The three parts add up to the total, unless
// the pools and the free bytes, which are read a moment apart, exceed it already.
struct MemoryUse {
  std::uint64_t total_bytes = 0;
  std::uint64_t pools_bytes = 0;  // Reserved by all of this process's pools.
  std::optional<std::uint64_t> free_bytes;
  std::optional<std::uint64_t> outside_bytes;
};

bool share_memory(const PoolSnapshot& a, const PoolSnapshot& b);
MemoryUse use_of(const Snapshot& snapshot, const PoolSnapshot& pool);

// "device 0" or "pinned"
std::string memory_of(const PoolSnapshot& pool);

bool was_used(const PoolSnapshot& pool);

struct Holder {
  Label label;
  Holding live;
};

// Largest first. The first has no stacks, and adds up to the live bytes; the second has only
// sampled blocks.
std::vector<Holder> holders_by_tag(const Snapshot& snapshot, const PoolSnapshot& pool);
std::vector<Holder> holders_by_stack(const Snapshot& snapshot, const PoolSnapshot& pool);

// The allocations that neither a thread cache nor a stream heap served.
std::uint64_t misses_of(const Stats& stats);

std::uint64_t count_in(const Latency& latency);
// A time that this share of the slow paths did not exceed.
std::uint64_t nanoseconds_for(const Latency& latency, double share);

// Who holds the memory of each pool that is short of it, and what to change. Fit for a terminal.
std::vector<std::string> advice_for(const Snapshot& snapshot);

}  // namespace warmpool::command
