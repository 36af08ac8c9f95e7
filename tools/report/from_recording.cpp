#include <algorithm>
#include <array>
#include <map>

#include "base/text.hpp"
#include "replay/recorded_situation.hpp"
#include "report/address_map.hpp"
#include "report/advice.hpp"
#include "report/analysis.hpp"
#include "report/calls.hpp"
#include "report/colours.hpp"
#include "report/growers.hpp"
#include "report/holder_sums.hpp"
#include "report/timeline.hpp"
#include "term/kinds.hpp"
#include "term/progress.hpp"

namespace warmpool::report {
namespace {

// Both the time and the events are cut into slices, so a timeline has up to twice as many columns.
constexpr std::size_t kMostSlicesOfPool = 600;
constexpr std::size_t kMostSlicesOfPage = 1600;

std::vector<Column> columns_of(const PoolRun& run, const CallCounts& calls, std::size_t pools) {
  const std::size_t slices = std::min(kMostSlicesOfPool, kMostSlicesOfPage / pools);
  return timeline(run, static_cast<std::uint32_t>(run.recording().has_times ? slices : 2 * slices),
                  calls.notable_failures());
}

// Adds the holders, and the sizes.
void sum_live_blocks(const PoolRun& run, const FreePositions& freed, const CallCounts& calls,
                     Names& names, PoolReport& pool) {
  const std::array<std::optional<std::uint32_t>, kMoments> positions = {
      pool.columns[pool.peak_column].position, calls.last_failure(), run.size() - 1};
  for (unsigned bits = 0; bits < 64; ++bits) pool.sizes.push_back({Bytes{1} << bits});
  HolderSums sums(names);
  for (std::uint32_t position = 0; position < run.size(); ++position) {
    const RecordedEvent& event = run[position];
    if (event.op != Op::allocate) continue;
    Held held;
    for (std::size_t moment = 0; moment < kMoments; ++moment) {
      const std::optional<std::uint32_t> at = positions[moment];
      if (event.bytes == 0 || !at || position > *at || freed[event.block] <= *at) continue;
      held.bytes[moment] = event.bytes;
      held.blocks[moment] = 1;
    }
    if (most_of(held) != 0) sums.add(origin_of(event), held);
    SizeBand& band = pool.sizes[size_bits(event.bytes)];
    ++band.allocations;
    band.live_blocks += held.blocks[kAtPeak];
    band.live_bytes += held.bytes[kAtPeak];
    ++pool.allocations;
  }
  std::erase_if(pool.sizes, [](const SizeBand& band) { return band.allocations == 0; });
  pool.holdings = sums.finish();
}

PoolReport describe(const PoolRun& run, const FreePositions& freed, const Holders& holders,
                    const diagnosis::Situation& situation, std::size_t pools) {
  command::Progress progress("finding the holders");
  const RecordedPool& source = run.pool();
  PoolReport pool = identified(source);
  pool.limit = source.conditions.limit_bytes;
  pool.outside = source.conditions.outside_bytes;
  pool.peak_live = run.peak_live();

  CallCounts calls(run, holders);
  pool.columns = columns_of(run, calls, pools);
  pool.peak_reserved = std::ranges::max(pool.columns, {}, &Column::most_reserved).most_reserved;
  pool.peak_column = peak_of(pool.columns);

  progress.show(0.2);
  Names names(holders, pool, kPageBytesForText / pools);
  add_colours(run, names, pool);
  pool.diagnosis = diagnosis::diagnose(situation);
  add_growers(situation, names, pool);

  progress.show(0.5);
  calls.add_to(pool, names);
  sum_live_blocks(run, freed, calls, names, pool);

  progress.show(0.7);
  pool.map = address_map(layout_of(run, freed, pool.columns), names, pools);
  return pool;
}

Bytes device_for_all(const std::vector<PoolRun>& runs) {
  Bytes device = kUsualDevice;
  for (const PoolRun& run : runs) {
    if (!is_replayed(run)) continue;
    device = std::max(device, device_for(run.most_asked()));
  }
  return device;
}

}  // namespace

std::string pool_name(MemoryKind kind, int device, const std::string& device_name) {
  const command::KindFacts& facts = command::facts_about(kind);
  if (facts.on_host || device_name.empty()) return formatted("{} {}", facts.title, device);
  return formatted("{} {} ({})", facts.title, device, clipped(device_name, 60));
}

void number_namesakes(std::vector<PoolReport>& pools) {
  std::map<std::string, int> seen;
  for (PoolReport& pool : pools) {
    if (const int count = ++seen[pool.name]; count > 1) pool.name += formatted(" #{}", count);
  }
}

Analysis::Analysis(Recording& recording)
    : recording_(recording),
      holders_(recording.labels, recording.streams > 1, recording.stream_names),
      runs_(PoolRun::split(recording)),
      pools_left_out_(left_of(runs_.size(), kMostPools)),
      simulator_(device_for_all(runs_)) {
  runs_.erase(runs_.end() - static_cast<std::ptrdiff_t>(pools_left_out_), runs_.end());
  for (PoolRun& run : runs_) {
    unplaced_.push_back(recording.has_layout ? 0 : model_layout(run, simulator_));
  }
  freed_ = free_positions(runs_);
}

Report Analysis::report(const std::string& path, double replay_seconds) {
  Report report;
  report.file = clipped(path, 1000);
  report.command = clipped(recording_.command, 1000);
  report.notes = recording_.notes;
  report.events = recording_.events.size();
  report.has_times = recording_.has_times;
  report.modelled = !recording_.has_layout;
  report.cut_off = recording_.cut_off;
  report.simulated = recording_.simulated;
  report.pools_left_out = pools_left_out_;

  for (const PoolRun& run : runs_) {
    const diagnosis::Situation situation =
        command::most_pressing_situation(recording_, run.number());
    PoolReport pool = describe(run, freed_, holders_, situation, runs_.size());
    pool.unplaced_blocks = unplaced_[report.pools.size()];
    const Findings found = examine(run, pool.peak_reserved, simulator_, replay_seconds);
    pool.advice = advise(run, pool, situation, found, path);
    report.pools.push_back(std::move(pool));
  }
  number_namesakes(report.pools);
  return report;
}

}  // namespace warmpool::report
