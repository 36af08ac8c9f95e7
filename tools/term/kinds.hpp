// How the tools speak of each kind of memory, and where that memory comes from.
#pragma once

#include <array>
#include <string_view>

#include "base/memory_kind.hpp"

namespace warmpool::command {

struct KindFacts {
  bool on_device = false;
  bool on_host = false;
  std::string_view title;           // It is followed by the device's number.
  std::string_view place;           // What a pool's `total_bytes` is the size of.
  std::string_view other_users;     // Who uses the place beside the process's pools.
  std::string_view warm_up_bytes;   // Precedes the size in a WarmUp, unless the backing is "whole".
  std::string_view warm_up_blocks;  // The member of WarmUp that lists blocks.
};

inline constexpr std::array<KindFacts, kMemoryKinds.size()> kKindFacts{{
    {.on_device = true,
     .on_host = false,
     .title = "Device",
     .place = "the device",
     .other_users = "contexts, libraries and other processes",
     .warm_up_bytes = "",
     .warm_up_blocks = "device_blocks"},
    {.on_device = false,
     .on_host = true,
     .title = "Pinned memory of device",
     .place = "the host",
     .other_users = "all else on the host",
     .warm_up_bytes = ".pinned_bytes = ",
     .warm_up_blocks = "pinned_blocks"},
    {.on_device = true,
     .on_host = true,
     .title = "Managed memory of device",
     .place = "the device with the host",
     .other_users = "all else on the device and the host",
     .warm_up_bytes = "",
     .warm_up_blocks = "managed_blocks"},
}};

constexpr const KindFacts& facts_about(MemoryKind kind) {
  return kKindFacts.at(static_cast<std::size_t>(kind));
}

// Whether all the memory that `other` reserves comes out of the `total_bytes` of `pool`. Both are
// PoolSnapshots, or both RecordedPools.
template <typename Described>
constexpr bool takes_from(const Described& other, const Described& pool) {
  const KindFacts& taken = facts_about(other.kind);
  const KindFacts& total = facts_about(pool.kind);
  return (!taken.on_host || total.on_host) &&
         (!taken.on_device || (total.on_device && other.device == pool.device));
}

}  // namespace warmpool::command
