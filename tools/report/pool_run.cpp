#include "report/pool_run.hpp"

#include <algorithm>
#include <array>

#include "heap/size_class.hpp"

namespace warmpool::report {

const char* name_of(Op op) {
  constexpr std::array kNames = {"allocate", "free", "failed allocation", "reserve", "release"};
  return kNames.at(static_cast<std::size_t>(op));
}

bool PoolRun::could_fit(Bytes live, Bytes bytes) const {
  return bytes <= left_of(pool().total_bytes != 0 ? pool().total_bytes : kLargestBlock, live);
}

std::vector<PoolRun> PoolRun::split(Recording& recording) {
  std::vector<std::uint32_t> counts(recording.pools.size());
  for (const RecordedEvent& event : recording.events) ++counts[event.pool];
  std::vector<PoolRun> runs;
  for (std::size_t pool = 0; pool < counts.size(); ++pool) {
    runs.push_back({recording, static_cast<std::uint16_t>(pool)});
    runs.back().indexes_.reserve(counts[pool]);
  }

  std::vector<Bytes> live(runs.size());
  for (std::uint32_t index = 0; const RecordedEvent& event : recording.events) {
    PoolRun& run = runs[event.pool];
    run.indexes_.push_back(index++);
    if (event.op == Op::allocate) live[event.pool] += event.bytes;
    if (event.op == Op::free) live[event.pool] -= event.bytes;
    run.peak_live_ = std::max(run.peak_live_, live[event.pool]);
    const bool failed = event.op == Op::failure;
    const Bytes wanted = failed && run.could_fit(live[event.pool], event.bytes) ? event.bytes : 0;
    run.most_asked_ = std::max(run.most_asked_, live[event.pool] + wanted);
    run.failed_ |= failed;
  }
  std::erase_if(runs, [](const PoolRun& run) { return run.indexes_.empty(); });
  std::stable_sort(runs.begin(), runs.end(), [](const PoolRun& a, const PoolRun& b) {
    return std::pair(a.failed_, a.peak_live_) > std::pair(b.failed_, b.peak_live_);
  });
  return runs;
}

void PoolRun::add_reservations(const std::vector<Reservation>& reservations) {
  std::vector<std::uint32_t> indexes;
  indexes.reserve(indexes_.size() + reservations.size());
  auto next = reservations.begin();
  for (std::uint32_t position = 0; position < size(); ++position) {
    for (; next != reservations.end() && next->position == position; ++next) {
      indexes.push_back(static_cast<std::uint32_t>(recorded_ + modelled_.size()));
      modelled_.push_back({.nanoseconds = when(position),
                           .address = warmpool::number(next->extent.begin),
                           .bytes = next->extent.size,
                           .pool = pool_,
                           .op = next->op});
    }
    indexes.push_back(indexes_[position]);
  }
  indexes_ = std::move(indexes);
}

FreePositions free_positions(const std::vector<PoolRun>& runs) {
  FreePositions freed(runs.empty() ? 0 : runs.front().recording().blocks, kNeverFreed);
  for (const PoolRun& run : runs) {
    for (std::uint32_t position = 0; position < run.size(); ++position) {
      if (run[position].op == Op::free) freed[run[position].block] = position;
    }
  }
  return freed;
}

}  // namespace warmpool::report
