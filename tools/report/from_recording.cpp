#include <algorithm>
#include <array>
#include <deque>
#include <map>

#include "base/text.hpp"
#include "report/address_map.hpp"
#include "report/advice.hpp"
#include "report/analysis.hpp"
#include "report/largest.hpp"
#include "report/timeline.hpp"
#include "term/kinds.hpp"
#include "term/progress.hpp"

namespace warmpool::report {
namespace {

// Both the time and the events are cut into this many slices, so a timeline has about twice as many
// columns.
constexpr std::uint32_t kSlices = 240;

Origin origin_of(const RecordedEvent& event) { return {event.bytes, event.label, event.stream}; }

// What one pass over a pool's events finds.
struct CallCounts {
  struct Noted {
    std::uint32_t position = 0;
    Bytes live = 0;
  };

  std::array<std::uint64_t, 64> allocations{};  // By `size_bits`.
  Largest<std::uint32_t, Noted> slowest{kMostRows};
  std::deque<Noted> failures;
};

CallCounts count_calls(const PoolRun& run, PoolReport& pool) {
  CallCounts counts;
  Bytes live = 0;
  for (std::uint32_t position = 0; position < run.size(); ++position) {
    const RecordedEvent& event = run[position];
    if (event.op == Op::allocate) {
      live += event.bytes;
      ++pool.allocations;
      ++counts.allocations[size_bits(event.bytes)];
    } else if (event.op == Op::free) {
      live -= event.bytes;
    } else if (event.op == Op::failure) {
      if (++pool.failures > kMostRows) counts.failures.pop_front();
      counts.failures.push_back({position, live});
    }
    if (event.took_nanoseconds != 0) {
      ++pool.slow_calls;
      counts.slowest.offer(event.took_nanoseconds, {position, live});
    }
  }
  return counts;
}

template <class Visit>
void each_live_block(const PoolRun& run, const FreePositions& freed, std::uint32_t moment,
                     Visit visit) {
  for (std::uint32_t position = 0; position <= moment; ++position) {
    const RecordedEvent& event = run[position];
    if (event.op == Op::allocate && event.bytes != 0 && freed[event.block] > moment) visit(event);
  }
}

std::vector<SizeBand> size_bands(const PoolRun& run, const FreePositions& freed,
                                 const CallCounts& counts, std::uint32_t peak) {
  std::vector<SizeBand> bands;
  for (const std::uint64_t count : counts.allocations) {
    bands.push_back({Bytes{1} << bands.size(), count});
  }
  each_live_block(run, freed, peak, [&](const RecordedEvent& event) {
    SizeBand& band = bands[size_bits(event.bytes)];
    ++band.live_blocks;
    band.live_bytes += event.bytes;
  });
  std::erase_if(bands, [](const SizeBand& band) { return band.allocations == 0; });
  return bands;
}

PoolReport describe(const PoolRun& run, const FreePositions& freed, const Holders& holders,
                    std::size_t pools) {
  command::Progress progress("finding the holders");
  PoolReport pool;
  pool.name = pool_name(run.pool().kind, run.pool().device, run.pool().device_name);
  pool.kind = run.pool().kind;
  pool.backing = clipped(run.pool().backing, 16);
  pool.total_bytes = run.pool().total_bytes;
  pool.peak_live = run.peak_live();

  CallCounts counts = count_calls(run, pool);
  std::vector<std::uint32_t> failures;
  for (const CallCounts::Noted& failure : counts.failures) failures.push_back(failure.position);
  pool.columns = timeline(run, run.recording().has_times ? kSlices : 2 * kSlices, failures);
  pool.peak_reserved = std::ranges::max(pool.columns, {}, &Column::most_reserved).most_reserved;
  pool.peak_column = peak_of(pool.columns);
  const std::uint32_t peak = pool.columns[pool.peak_column].position;

  progress.show(0.3);
  Names names(holders, pool, kPageBytesForText / pools);
  const auto holdings_at = [&](std::uint32_t moment) {
    HolderSums sums(names);
    each_live_block(run, freed, moment, [&](const auto& event) { sums.add(origin_of(event)); });
    return sums.finish();
  };
  // The holders that are named first get the colours, so a failure's holders come first.
  if (!failures.empty()) pool.at_failure = holdings_at(failures.back());
  pool.at_peak = holdings_at(peak);
  pool.at_end = holdings_at(run.size() - 1);
  pool.sizes = size_bands(run, freed, counts, peak);

  const auto call_for = [&](const CallCounts::Noted& noted) {
    const RecordedEvent& event = run[noted.position];
    return Call{run.when(noted.position),
                moments_before(pool.columns, noted.position),
                name_of(event.op),
                event.bytes,
                noted.live,
                event.took_nanoseconds,
                event.thread,
                names.holder(origin_of(event)),
                names.stack(event.label)};
  };
  for (const CallCounts::Noted& noted : counts.failures) pool.failed.push_back(call_for(noted));
  for (const CallCounts::Noted& noted : counts.slowest.take())
    pool.slowest.push_back(call_for(noted));

  progress.show(0.6);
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
      holders_(recording.labels, recording.streams > 1),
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
  report.events = recording_.events.size();
  report.has_times = recording_.has_times;
  report.modelled = !recording_.has_layout;
  report.cut_off = recording_.cut_off;
  report.simulated = recording_.simulated;
  report.pools_left_out = pools_left_out_;

  for (const PoolRun& run : runs_) {
    PoolReport pool = describe(run, freed_, holders_, runs_.size());
    pool.unplaced_blocks = unplaced_[report.pools.size()];
    const Findings found = examine(run, pool.peak_reserved, simulator_, replay_seconds);
    pool.advice = advise(run, pool, found, path);
    report.pools.push_back(std::move(pool));
  }
  number_namesakes(report.pools);
  return report;
}

}  // namespace warmpool::report
