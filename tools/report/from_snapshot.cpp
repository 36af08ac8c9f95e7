#include <algorithm>
#include <map>
#include <sstream>

#include "base/text.hpp"
#include "inspect/snapshot/situation.hpp"
#include "report/address_map.hpp"
#include "report/advice.hpp"
#include "report/analysis.hpp"
#include "report/growers.hpp"
#include "report/holder_sums.hpp"

namespace warmpool::report {
namespace {

constexpr std::size_t kMostErrorLines = 20;

std::string error_text(const std::string& error) {
  std::istringstream lines(error);
  std::string text;
  std::string line;
  for (std::size_t count = 0; count < kMostErrorLines && std::getline(lines, line); ++count) {
    text += (count == 0 ? "" : "\n") + clipped(line, 1000);
  }
  return text;
}

std::vector<Part> parts_of(const PoolSnapshot& pool) {
  const Stats& stats = pool.stats;
  std::vector<Part> parts = {{"live", stats.live_bytes},
                             {"kept for reuse", stats.cached_bytes},
                             {"freed, and waiting for the GPU", stats.waiting_bytes},
                             {"held by graphs", stats.graph_bytes}};
  if (pool.free_bytes) {
    parts.push_back({"used outside the pool",
                     left_of(left_of(pool.total_bytes, *pool.free_bytes), stats.reserved_bytes)});
    parts.push_back({"free", *pool.free_bytes});
  }
  return parts;
}

// The list of blocks says more than the tables do, but a very large snapshot has only the tables.
Holdings holdings_of(const PoolSnapshot& pool, Names& names) {
  HolderSums sums(names);
  for (const BlockRow& block : pool.blocks) {
    sums.add({block.bytes, block.label}, {{block.bytes}, {1}});
  }
  if (pool.blocks.empty()) {
    for (const LabelRow& row : pool.holders) {
      sums.add_all(row.label, {{row.live.bytes}, {row.live.blocks}});
    }
  }
  return sums.finish();
}

// The holders are named in order of size, so the first have the colours.
std::uint32_t count_coloured(const Holdings& holdings) {
  const auto deserving = std::ranges::count_if(holdings.by_holder, [&](const Share& share) {
    return share.holder != kNone && deserves_colour(most_of(share.held), most_of(holdings.all));
  });
  return std::min(static_cast<std::uint32_t>(deserving), kColours);
}

std::vector<SizeBand> size_bands(const PoolSnapshot& pool) {
  std::map<unsigned, SizeBand> by_bits;
  for (const SizeRow& row : pool.sizes) {
    SizeBand& band = by_bits[size_bits(row.up_to)];
    band.up_to = Bytes{1} << size_bits(row.up_to);
    band.live_blocks += row.live.blocks;
    band.live_bytes += row.live.bytes;
  }
  std::vector<SizeBand> bands;
  for (const auto& entry : by_bits) {
    if (entry.second.live_blocks != 0) bands.push_back(entry.second);
  }
  return bands;
}

Layout layout_of(const PoolSnapshot& pool) {
  Layout layout;
  for (const RangeRow& range : pool.reserved) {
    layout.reserved.push_back({range.address, {range.bytes}, 0, 1});
  }
  for (const BlockRow& block : pool.blocks) {
    layout.blocks.push_back({block.address, {block.bytes, block.label}, 0, 1});
  }
  return layout;
}

PoolReport describe(const Snapshot& snapshot, const PoolSnapshot& source, const Holders& holders,
                    std::size_t pools) {
  const Stats& stats = source.stats;
  PoolReport pool = identified(source);
  pool.peak_live = stats.peak_live_bytes;
  pool.peak_reserved = stats.peak_reserved_bytes;
  pool.allocations = stats.allocations;
  pool.failures = stats.failed_allocations;
  for (const std::uint64_t calls : source.slow_paths.buckets) pool.slow_calls += calls;
  pool.slowest_nanoseconds = source.slow_paths.worst_nanoseconds;
  pool.columns = {{.live = stats.live_bytes, .reserved = stats.reserved_bytes}};
  pool.parts = parts_of(source);
  pool.sizes = size_bands(source);

  std::vector<DriverCallRow> calls = source.driver_calls;
  std::ranges::stable_sort(calls, std::greater(), &DriverCallRow::nanoseconds);
  calls.resize(std::min(calls.size(), kMostRows));
  for (const DriverCallRow& row : calls) {
    pool.driver_calls.push_back({clipped(row.name, 60), row.calls, row.nanoseconds});
  }

  Names names(holders, pool, kPageBytesForText / pools);
  pool.holdings = holdings_of(source, names);
  pool.coloured = count_coloured(pool.holdings);
  diagnosis::Situation situation = present_situation(snapshot, source);
  pool.limit = situation.conditions.limit_bytes;
  pool.outside = situation.conditions.outside_bytes;
  const diagnosis::Situation diagnosed = diagnosed_situation(snapshot, source);
  pool.diagnosis = diagnose(diagnosed);
  // A pool that a leak has already filled has no time left to report.
  situation.failed = diagnosed.failed;
  add_growers(situation, names, pool);
  pool.map = address_map(layout_of(source), names, pools);
  pool.advice = advise(snapshot, source);
  return pool;
}

}  // namespace

Report report_on(const Snapshot& snapshot, const std::string& path) {
  Report report;
  report.file = clipped(path, 1000);
  report.command = clipped(snapshot.command, 1000);
  report.snapshot_reason = snapshot.reason.empty() ? "request" : clipped(snapshot.reason, 20);
  report.origin = formatted("process {}", snapshot.pid);
  if (!snapshot.host.empty()) report.origin += " on " + clipped(snapshot.host);
  if (snapshot.rank) report.origin += formatted(", rank {}", *snapshot.rank);
  report.error = error_text(snapshot.error);
  report.simulated = snapshot.simulated;

  std::vector<const PoolSnapshot*> pools;
  for (const PoolSnapshot& pool : snapshot.pools) pools.push_back(&pool);
  std::ranges::stable_sort(pools, std::greater(), [](const PoolSnapshot* pool) {
    return std::pair(pool->stats.failed_allocations != 0, pool->stats.peak_live_bytes);
  });
  report.pools_left_out = left_of(pools.size(), kMostPools);
  pools.resize(pools.size() - report.pools_left_out);

  const Holders holders(snapshot.labels);
  for (const PoolSnapshot* pool : pools) {
    report.pools.push_back(describe(snapshot, *pool, holders, pools.size()));
  }
  number_namesakes(report.pools);
  return report;
}

}  // namespace warmpool::report
