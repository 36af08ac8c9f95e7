// The keys of the snapshot format, for its writer and its reader alike.
#pragma once

#include <string_view>
#include <type_traits>

#include "inspect/snapshot/snapshot.hpp"
#include "record/stat_names.hpp"

namespace warmpool {

inline constexpr std::string_view kSnapshotFormat = "warmpool-snapshot";
inline constexpr unsigned kSnapshotVersion = 2;

// Calls `visit(key, field)` for each field of `part`, which may be const.
template <typename Part, typename Visit>
void for_each_field(Part& part, const Visit& visit) {
  using Type = std::remove_const_t<Part>;
  if constexpr (std::is_same_v<Type, Snapshot>) {
    visit("reason", part.reason);
    visit("error", part.error);
    visit("unix_milliseconds", part.unix_milliseconds);
    visit("pid", part.pid);
    visit("host", part.host);
    visit("command", part.command);
    visit("rank", part.rank);
    visit("local_rank", part.local_rank);
    visit("job", part.job);
    visit("preloaded", part.preloaded);
    visit("simulated", part.simulated);
    visit("labels", part.labels);
    visit("pools", part.pools);
  } else if constexpr (std::is_same_v<Type, PoolSnapshot>) {
    visit("pool", part.pool);
    visit("kind", part.kind);
    visit("device", part.device);
    visit("device_name", part.device_name);
    visit("device_uuid", part.device_uuid);
    visit("device_bus_id", part.device_bus_id);
    visit("backing", part.backing);
    visit("stats", part.stats);
    visit("limit_bytes", part.limit_bytes);
    visit("headroom_bytes", part.headroom_bytes);
    visit("largest_free_bytes", part.largest_free_bytes);
    visit("total_bytes", part.total_bytes);
    visit("free_bytes", part.free_bytes);
    visit("limit_set_by_call", part.limit_set_by_call);
    visit("growing", part.growing);
    visit("first_failure_unix_milliseconds", part.first_failure_unix_milliseconds);
    visit("last_failure_unix_milliseconds", part.last_failure_unix_milliseconds);
    visit("last_failure", part.last_failure);
    visit("sizes", part.sizes);
    visit("streams", part.streams);
    visit("holders", part.holders);
    visit("driver_calls", part.driver_calls);
    visit("slow_paths", part.slow_paths);
    visit("blocks", part.blocks);
    visit("reserved", part.reserved);
  } else if constexpr (std::is_same_v<Type, diagnosis::Situation>) {
    visit("kind", part.kind);
    visit("device", part.device);
    visit("backing", part.backing);
    visit("framework", part.framework);
    visit("asked_bytes", part.asked_bytes);
    visit("failed", part.failed);
    visit("live_bytes", part.live_bytes);
    visit("live_blocks", part.live_blocks);
    visit("graph_bytes", part.graph_bytes);
    visit("graphs", part.graphs);
    visit("reserved_bytes", part.reserved_bytes);
    visit("total_bytes", part.total_bytes);
    visit("conditions", part.conditions);
    visit("holders", part.holders);
  } else if constexpr (std::is_same_v<Type, Conditions>) {
    visit("limit_bytes", part.limit_bytes);
    visit("beside_bytes", part.beside_bytes);
    visit("headroom_bytes", part.headroom_bytes);
    visit("outside_bytes", part.outside_bytes);
    visit("other_pools_bytes", part.other_pools_bytes);
    visit("page_bytes", part.page_bytes);
    visit("limit_set_by_call", part.limit_set_by_call);
    visit("preloaded", part.preloaded);
    visit("has_stacks", part.has_stacks);
    visit("limit_is_quota", part.limit_is_quota);
    visit("has_unpooled", part.has_unpooled);
  } else if constexpr (std::is_same_v<Type, diagnosis::Holder>) {
    visit("label", part.label);
    visit("live_bytes", part.live_bytes);
    visit("live_blocks", part.live_blocks);
    visit("growth", part.growth);
  } else if constexpr (std::is_same_v<Type, diagnosis::Growth>) {
    visit("bytes", part.bytes);
    visit("nanoseconds", part.nanoseconds);
  } else if constexpr (std::is_same_v<Type, Stats>) {
    for (const NamedStat& stat : kNamedStats) visit(stat.name, part.*stat.field);
  } else if constexpr (std::is_same_v<Type, Label>) {
    visit("tag", part.tag);
    visit("stack", part.stack);
  } else if constexpr (std::is_same_v<Type, SizeRow>) {
    visit("up_to", part.up_to);
    for_each_field(part.live, visit);
  } else if constexpr (std::is_same_v<Type, StreamRow>) {
    visit("name", part.name);
    for_each_field(part.live, visit);
    visit("cached_bytes", part.cached_bytes);
    visit("waiting_bytes", part.waiting_bytes);
  } else if constexpr (std::is_same_v<Type, LabelRow>) {
    visit("label", part.label);
    for_each_field(part.live, visit);
  } else if constexpr (std::is_same_v<Type, Holding>) {
    visit("live_bytes", part.bytes);
    visit("live_blocks", part.blocks);
  } else if constexpr (std::is_same_v<Type, DriverCallRow>) {
    visit("name", part.name);
    visit("calls", part.calls);
    visit("nanoseconds", part.nanoseconds);
  } else {
    static_assert(std::is_same_v<Type, Latency>);
    visit("buckets", part.buckets);
    visit("nanoseconds", part.nanoseconds);
    visit("worst_nanoseconds", part.worst_nanoseconds);
  }
}

}  // namespace warmpool
