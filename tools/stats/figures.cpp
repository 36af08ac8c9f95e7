#include "stats/figures.hpp"

#include <algorithm>
#include <chrono>
#include <map>
#include <numeric>

#include "base/text.hpp"
#include "base/units.hpp"
#include "term/kinds.hpp"

namespace warmpool::command {
namespace {

void put_largest_first(std::vector<Holder>& holders) {
  std::erase_if(holders, [](const Holder& each) { return each.live.bytes == 0; });
  std::stable_sort(holders.begin(), holders.end(),
                   [](const Holder& a, const Holder& b) { return a.live.bytes > b.live.bytes; });
}

}  // namespace

MemoryUse use_of(const Snapshot& snapshot, const PoolSnapshot& pool) {
  MemoryUse use;
  for (const PoolSnapshot& each : snapshot.pools) {
    if (!takes_from(each, pool)) continue;
    use.pools_bytes += each.stats.reserved_bytes;
    if (each.kind != pool.kind) continue;
    use.total_bytes = std::max(use.total_bytes, each.total_bytes);
    if (each.free_bytes) use.free_bytes = each.free_bytes;
  }
  if (use.free_bytes) {
    use.outside_bytes = left_of(use.total_bytes, *use.free_bytes + use.pools_bytes);
  }
  return use;
}

std::uint64_t age_in_milliseconds(const Snapshot& snapshot) {
  const auto now = std::chrono::duration_cast<std::chrono::milliseconds>(
      std::chrono::system_clock::now().time_since_epoch());
  return left_of(static_cast<std::uint64_t>(now.count()),
                 static_cast<std::uint64_t>(snapshot.unix_milliseconds));
}

std::string memory_of(const PoolSnapshot& pool) {
  if (!facts_about(pool.kind).on_device) return std::string(name_of(pool.kind));
  return formatted("{} {}", name_of(pool.kind), pool.device);
}

bool was_used(const PoolSnapshot& pool) {
  const Stats& stats = pool.stats;
  return stats.reserved_bytes != 0 || stats.peak_reserved_bytes != 0 ||
         stats.failed_allocations != 0 || stats.paused_bytes != 0;
}

std::vector<Holder> holders_by_tag(const Snapshot& snapshot, const PoolSnapshot& pool) {
  std::map<std::string_view, Holding> sums;
  for (const LabelRow& row : pool.holders) {
    Holding& sum = sums[snapshot.labels.at(row.label).tag];
    sum.bytes += row.live.bytes;
    sum.blocks += row.live.blocks;
  }
  std::vector<Holder> holders;
  holders.reserve(sums.size());
  for (const auto& [tag, live] : sums) holders.push_back({{std::string(tag), {}}, live});
  put_largest_first(holders);
  return holders;
}

std::vector<Holder> holders_by_stack(const Snapshot& snapshot, const PoolSnapshot& pool) {
  std::map<std::uint32_t, Holding> sums;
  for (const LabelRow& row : pool.holders) {
    if (snapshot.labels.at(row.label).stack.empty()) continue;
    sums[row.label].bytes += row.live.bytes;
    sums[row.label].blocks += row.live.blocks;
  }
  std::vector<Holder> holders;
  holders.reserve(sums.size());
  for (const auto& [label, live] : sums) holders.push_back({snapshot.labels[label], live});
  put_largest_first(holders);
  return holders;
}

std::uint64_t misses_of(const Stats& stats) {
  return left_of(left_of(stats.allocations, stats.thread_cache_hits), stats.stream_heap_hits);
}

std::uint64_t count_in(const Latency& latency) {
  return std::accumulate(latency.buckets.begin(), latency.buckets.end(), std::uint64_t{0});
}

std::uint64_t nanoseconds_for(const Latency& latency, double share) {
  const double wanted = share * static_cast<double>(count_in(latency));
  std::uint64_t seen = 0;
  for (std::size_t i = 0; i + 1 < latency.buckets.size(); ++i) {
    seen += latency.buckets[i];
    if (static_cast<double>(seen) >= wanted) {
      return std::min(std::uint64_t{1000} << i, latency.worst_nanoseconds);
    }
  }
  return latency.worst_nanoseconds;
}

}  // namespace warmpool::command
