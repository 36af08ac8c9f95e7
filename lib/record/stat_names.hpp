#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "warmpool/stats.hpp"

namespace warmpool {

struct NamedStat {
  std::string_view name;
  std::uint64_t Stats::*field;
};

#define WARMPOOL_STAT(name) \
  NamedStat { #name, &Stats::name }
inline constexpr std::array kNamedStats = {
    WARMPOOL_STAT(live_bytes),
    WARMPOOL_STAT(live_blocks),
    WARMPOOL_STAT(cached_bytes),
    WARMPOOL_STAT(waiting_bytes),
    WARMPOOL_STAT(unfenced_bytes),
    WARMPOOL_STAT(reserved_bytes),
    WARMPOOL_STAT(peak_live_bytes),
    WARMPOOL_STAT(peak_reserved_bytes),
    WARMPOOL_STAT(allocations),
    WARMPOOL_STAT(deallocations),
    WARMPOOL_STAT(failed_allocations),
    WARMPOOL_STAT(thread_cache_hits),
    WARMPOOL_STAT(stream_heap_hits),
    WARMPOOL_STAT(driver_allocations),
    WARMPOOL_STAT(driver_allocations_since_warm_up),
    WARMPOOL_STAT(driver_frees),
    WARMPOOL_STAT(fences),
    WARMPOOL_STAT(context_waits),
    WARMPOOL_STAT(streams),
    WARMPOOL_STAT(graph_bytes),
    WARMPOOL_STAT(graphs),
    WARMPOOL_STAT(page_moves),
    WARMPOOL_STAT(paused_bytes),
};
#undef WARMPOOL_STAT

static_assert(sizeof(Stats) == kNamedStats.size() * sizeof(std::uint64_t), "name every figure");

}  // namespace warmpool
