// Replays recorded traces, for time and for memory.
#include <algorithm>
#include <memory>
#include <new>
#include <stdexcept>
#include <string>
#include <vector>

#include "formats/trace/trace.hpp"
#include "harness/cell.hpp"
#include "harness/device.hpp"
#include "harness/timing.hpp"
#include "harness/working_set.hpp"

namespace warmpool::bench {
namespace {

// Only one pass of a fresh allocator is its second, and growing one is slow.
constexpr int kRounds = 3;
constexpr std::size_t kEventsWithoutCache = 500;

Recording load(const std::filesystem::path& path) {
  Recording trace = read_recording(path);
  // Allocators disagree on whether zero bytes is a request at all.
  std::erase_if(trace.events, [](const RecordedEvent& event) {
    return event.bytes == 0 || event.op > RecordedEvent::Op::free;
  });
  std::vector<std::uint32_t> stream_of(trace.blocks);
  for (const RecordedEvent& event : trace.events) {
    if (event.op == RecordedEvent::Op::allocate) stream_of[event.block] = event.stream;
    if (event.stream >= trace.streams || event.stream != stream_of[event.block]) {
      throw std::runtime_error(path.string() + " must free each block on its allocation's stream");
    }
  }
  return trace;
}

class Player {
 public:
  Player(const Recording& trace, Allocator& allocator) : trace_(trace), blocks_(trace.blocks) {
    for (std::size_t index = 0; index < trace.streams; ++index) {
      lanes_.push_back(allocator.lane(stream_at(index)));
    }
  }

  /// Returns nanoseconds an operation, not counting the freeing of what the trace leaves live.
  double pass() {
    const double ns = ns_per_step(trace_.events.size(), [&] { play(); });
    for (const RecordedEvent& event : trace_.events) {
      if (blocks_[event.block] != nullptr) release(event);
    }
    return ns;
  }

 private:
  void play() {
    for (const RecordedEvent& event : trace_.events) {
      if (event.op == RecordedEvent::Op::allocate) {
        blocks_[event.block] = lanes_[event.stream]->allocate(event.bytes);
      } else {
        release(event);
      }
    }
  }

  void release(const RecordedEvent& event) {
    lanes_[event.stream]->deallocate(blocks_[event.block], event.bytes);
    blocks_[event.block] = nullptr;
  }

  const Recording& trace_;
  std::vector<std::unique_ptr<Lane>> lanes_;
  std::vector<void*> blocks_;
};

Figures time_trace(const Trial& trial, const std::filesystem::path& path) {
  Recording trace = load(path);
  const bool shorten = !trial.contender.caches && trace.events.size() > kEventsWithoutCache;
  if (shorten) trace.events.resize(kEventsWithoutCache);

  Figures figures;
  std::vector<double> samples(kRounds);
  for (double& sample : samples) {
    const auto allocator = trial.contender.make({trace.peak_live_bytes});
    Player player(trace, *allocator);
    player.pass();
    sample = player.pass();
    if (const auto before = allocator->driver_allocations()) {
      figures["ns_third_pass"] = player.pass();
      double& worst = figures["third_pass_driver_allocations"];
      worst = std::max(worst,
                       static_cast<double>(allocator->driver_allocations().value_or(0) - *before));
    }
  }
  figures.merge(summarize(samples));
  figures["steps"] = static_cast<double>(trace.events.size());
  if (shorten) figures["shortened"] = 1;
  return figures;
}

Figures weigh_trace(const Trial& trial, const std::filesystem::path& path) {
  const auto allocator = trial.contender.make({});
  if (!allocator->peak_reserved_bytes()) return {};
  const Recording trace = load(path);
  Player(trace, *allocator).pass();
  const auto reserved = static_cast<double>(allocator->peak_reserved_bytes().value_or(0));
  const auto live = static_cast<double>(trace.peak_live_bytes);
  return {{"peak_reserved_bytes", reserved}, {"peak_live_bytes", live}, {"ratio", reserved / live}};
}

// Time and memory of one and the same allocator, since page moves trade one for the other.
Figures fit_trace(const Trial& trial, const std::filesystem::path& path) {
  const Recording trace = load(path);
  const auto live = static_cast<double>(trace.peak_live_bytes);
  const std::size_t bound = static_cast<std::size_t>(1.03 * live) + 16 * kMiB;
  const auto allocator = trial.contender.make({.bound_bytes = bound});
  Player player(trace, *allocator);
  const auto pass_ms = [&] {
    return player.pass() * static_cast<double>(trace.events.size()) / 1e6;
  };

  Figures figures{{"peak_live_bytes", live}, {"bound_bytes", static_cast<double>(bound)}};
  try {
    figures["ms_first"] = pass_ms();
    const auto moves_before = allocator->page_moves();
    std::vector<double> samples(kRounds);
    for (double& sample : samples) sample = pass_ms();
    figures["ms"] = median(samples);
    if (moves_before) {
      figures["page_moves"] =
          static_cast<double>(allocator->page_moves().value_or(0) - *moves_before) / kRounds;
    }
    figures["completes"] = 1;
  } catch (const std::bad_alloc&) {
    figures["completes"] = 0;
  }
  figures["peak_reserved_bytes"] =
      static_cast<double>(allocator->peak_reserved_bytes().value_or(0));
  return figures;
}

}  // namespace

void add_trace_cells(Cells& cells, const std::filesystem::path& folder) {
  std::vector<std::filesystem::path> paths;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    if (entry.path().string().ends_with(".csv.zst")) paths.push_back(entry.path());
  }
  std::sort(paths.begin(), paths.end());
  for (const auto& path : paths) {
    const std::string name = path.stem().stem().string();
    cells.push_back({"trace/" + name, [=](const Trial& trial) { return time_trace(trial, path); }});
    cells.push_back(
        {"memory/" + name, [=](const Trial& trial) { return weigh_trace(trial, path); }});
    cells.push_back({"tight/" + name, [=](const Trial& trial) { return fit_trace(trial, path); }});
  }
}

}  // namespace warmpool::bench
