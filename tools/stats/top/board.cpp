#include "stats/top/board.hpp"

#include <algorithm>

#include "base/units.hpp"

namespace warmpool::command {
namespace {

// A chart has a column for each sample, and no screen is wider.
constexpr std::size_t kMostSamples = 512;
constexpr std::size_t kMostEnded = 8;

void add_sample(Samples& samples, std::uint64_t value) {
  samples.push_back(value);
  if (samples.size() > kMostSamples) samples.pop_front();
}

// The rate goes by the process's own clock. A process that has not published again keeps its rate.
void add_reading(PoolHistory& history, const Snapshot& snapshot, const PoolSnapshot& pool) {
  const auto milliseconds = static_cast<double>(snapshot.unix_milliseconds) -
                            static_cast<double>(history.unix_milliseconds);
  if (!history.live_bytes.empty() && milliseconds > 0) {
    history.allocations_per_second = left_of(pool.stats.allocations, history.allocations) * 1000 /
                                     static_cast<std::uint64_t>(milliseconds);
  }
  history.allocations = pool.stats.allocations;
  history.unix_milliseconds = snapshot.unix_milliseconds;
  add_sample(history.live_bytes, pool.stats.live_bytes);
}

}  // namespace

void Board::update(Survey survey, std::vector<PhysicalGpu> known) {
  gpus_ = gpus_in(survey, std::move(known));
  keep_ended(survey);
  survey_ = std::move(survey);
  sample_pools();
  sample_gpus();
}

// A job that runs out of memory usually ends at once, and would vanish before anyone saw why.
void Board::keep_ended(Survey& next) {
  std::vector<Process> ended;
  std::map<std::string, std::string> published_files;
  for (Process& process : survey_.processes) {
    if (ended.size() == kMostEnded) break;
    if (std::ranges::count(next.processes, process.file, &Process::file) != 0) continue;
    const std::string identity = identity_of(process);
    std::optional<Process> saved =
        process.running ? last_shortage_of(process.snapshot) : std::move(process);
    if (!saved || !published_files.emplace(saved->file, identity).second) continue;
    for (PoolSnapshot& pool : saved->snapshot.pools) {
      pool.blocks = std::vector<BlockRow>();
      pool.reserved = std::vector<RangeRow>();
    }
    ended.push_back(std::move(*saved));
  }
  published_files_ = std::move(published_files);
  std::ranges::move(ended, std::back_inserter(next.processes));
}

void Board::sample_pools() {
  std::map<PoolKey, PoolHistory> pools;
  for (const Process& process : survey_.processes) {
    for (const PoolSnapshot& pool : process.snapshot.pools) {
      const PoolKey key = key_of(process, pool);
      const auto [entry, is_new] = pools.try_emplace(key, std::move(pools_[key]));
      PoolHistory& history = entry->second;
      if (!is_new) continue;
      if (process.running || history.live_bytes.empty()) {
        add_reading(history, process.snapshot, pool);
      } else {
        history.allocations_per_second.reset();
      }
    }
  }
  pools_ = std::move(pools);
}

void Board::sample_gpus() {
  std::map<std::string, Samples> used_bytes;
  for (const PhysicalGpu& gpu : gpus_) {
    add_sample(used_bytes[gpu.key] = std::move(used_bytes_[gpu.key]), gpu.used_bytes());
  }
  used_bytes_ = std::move(used_bytes);
}

const PoolHistory& Board::history_of(const Process& process, const PoolSnapshot& pool) const {
  return pools_.at(key_of(process, pool));
}

const Samples& Board::used_bytes_of(const PhysicalGpu& gpu) const {
  return used_bytes_.at(gpu.key);
}

const std::string& Board::identity_of(const Process& process) const {
  const auto found = published_files_.find(process.file);
  return found != published_files_.end() ? found->second : process.file;
}

Board::PoolKey Board::key_of(const Process& process, const PoolSnapshot& pool) const {
  return {identity_of(process), pool.pool, pool.kind, pool.device};
}

}  // namespace warmpool::command
