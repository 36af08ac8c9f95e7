#include "report/simulation.hpp"

#include <algorithm>
#include <cstdlib>
#include <map>
#include <string>
#include <utility>

#include "api/local_pool.hpp"
#include "replay/selection.hpp"
#include "term/progress.hpp"

namespace warmpool::report {
namespace {

constexpr Bytes kLargestDevice = 2048 * kGiB;
// The step in which the pool grows on these devices.
constexpr Bytes kPage = 2 * kMiB;
constexpr std::uint32_t kEventsAhead = 8;

// With no limit the pool grows by just the pages that a block lacks, and loses only those that
// move.
class TouchedPages {
 public:
  template <class OnNew>
  void touch(Extent block, OnNew on_new) {
    const Extent pages = block.outer(kPage);
    auto next = runs_.upper_bound(pages.begin);
    if (next != runs_.begin() && std::prev(next)->second >= pages.begin) --next;
    if (next != runs_.end() && next->first <= pages.begin && next->second >= pages.end()) return;

    Address begin = pages.begin;
    Address covered = pages.begin;
    for (; next != runs_.end() && next->first <= pages.end(); next = runs_.erase(next)) {
      if (const Extent gap = Extent::between(covered, next->first)) on_new(gap);
      begin = std::min(begin, next->first);
      covered = next->second;
    }
    if (const Extent gap = Extent::between(covered, pages.end())) on_new(gap);
    runs_[begin] = std::max(covered, pages.end());
  }

  // Forgets all but the `ranges`, which ascend and may have pages that are not yet touched.
  template <class OnGone>
  void keep_only(const std::vector<Extent>& ranges, OnGone on_gone) {
    auto range = ranges.begin();
    for (const auto& [begin, end] : std::exchange(runs_, {})) {
      const Extent run = Extent::between(begin, end);
      Address seen = begin;
      for (; range != ranges.end() && range->begin < end; ++range) {
        const Extent kept = range->overlap(run);
        if (!kept) continue;
        if (const Extent gone = Extent::between(seen, kept.begin)) on_gone(gone);
        touch(kept, [](Extent /*again*/) {});
        seen = kept.end();
        if (range->end() > end) break;
      }
      if (const Extent gone = Extent::between(seen, end)) on_gone(gone);
    }
  }

 private:
  std::map<Address, Address> runs_;
};

}  // namespace

Bytes device_for(Bytes live) {
  if (live <= kUsualDevice / 2) return kUsualDevice;
  return round_up(2 * std::min(live, kLargestDevice / 2), kGiB);
}

Settings Simulator::settings() {
  Settings settings;
  settings.driver = "sim";
  settings.publish = false;
  settings.log_level = LogLevel::off;
  if (!gpu_) {
    unsetenv("CUDA_VISIBLE_DEVICES");
    unsetenv("WARMPOOL_SIM_DEVICES");
    unsetenv("WARMPOOL_SIM_DRIVER_VERSION");
    setenv("WARMPOOL_SIM_DEVICE_BYTES", std::to_string(device_bytes_).c_str(), 1);
    gpu_.emplace(settings, 0);
  }
  return settings;
}

Simulation::Simulation(const PoolRun& run, const Settings& settings)
    : addresses_(run.recording().blocks), allocated_on_(addresses_.size()), pool_(0, settings) {
  pool_.warm_up();
}

void* Simulation::allocate(const RecordedEvent& event) {
  allocated_on_[event.block] = event.stream;
  return addresses_[event.block] = take(event);
}

bool Simulation::probe(const RecordedEvent& event) {
  void* block = take(event);
  give_back(block, event.stream, event.stream);
  return block != nullptr;
}

void* Simulation::free(const RecordedEvent& event) {
  give_back(addresses_[event.block], allocated_on_[event.block], event.stream);
  return std::exchange(addresses_[event.block], nullptr);
}

void Simulation::end_pass() {
  for (std::size_t block = 0; block < addresses_.size(); ++block) {
    give_back(std::exchange(addresses_[block], nullptr), allocated_on_[block],
              allocated_on_[block]);
  }
  for (const command::GpuStream& each : streams_) each.wait();
}

void* Simulation::take(const RecordedEvent& event) {
  if (event.stream == RecordedEvent::kNoStream) return pool_.allocate(event.bytes, std::nothrow);
  return pool_.allocate(event.bytes, stream(event.stream).handle(), std::nothrow);
}

void Simulation::give_back(void* block, std::uint32_t from, std::uint32_t to) {
  if (block == nullptr) return;
  if (to == RecordedEvent::kNoStream) return pool_.deallocate(block);
  if (from != to && from != RecordedEvent::kNoStream) stream(to).order_after(stream(from));
  pool_.deallocate(block, stream(to).handle());
}

const command::GpuStream& Simulation::stream(std::uint32_t number) {
  number %= command::kMostReplayStreams;
  while (streams_.size() <= number) streams_.emplace_back();
  return streams_[number];
}

std::uint64_t model_layout(PoolRun& run, Simulator& simulator) {
  std::uint64_t unplaced = 0;
  std::vector<PoolRun::Reservation> reservations;
  {
    Simulation simulation(run, simulator.settings());
    const Footprint& footprint =
        detail::LocalPool::of(simulation.pool()).memory.arenas().open().footprint();
    std::uint64_t departures = 0;
    TouchedPages pages;
    command::Progress progress("modelling the pool");
    for (std::uint32_t position = 0; position < run.size(); ++position) {
      if (position % 4096 == 0) progress.show(static_cast<double>(position) / run.size());
      const RecordedEvent& ahead = run[std::min(position + kEventsAhead, run.size() - 1)];
      if (ahead.op == Op::free) simulation.expect_free(ahead);
      const RecordedEvent& event = run[position];
      if (event.op == Op::free) run.place(position, number(address_of(simulation.free(event))));
      if (event.op != Op::allocate) continue;
      const Extent block{address_of(simulation.allocate(event)), event.bytes};
      run.place(position, number(block.begin));
      if (const std::uint64_t now = footprint.moves() + footprint.frees();
          std::exchange(departures, now) != now) {
        pages.keep_only(footprint.ranges.list(), [&](Extent gone) {
          reservations.push_back({position, gone, Op::release});
        });
      }
      if (block.begin == Address::null) {
        unplaced += block.size != 0 ? 1 : 0;
      } else {
        pages.touch(block, [&](Extent added) {
          reservations.push_back({position, added, Op::reserve});
        });
      }
    }
  }
  run.add_reservations(reservations);
  return unplaced;
}

}  // namespace warmpool::report
