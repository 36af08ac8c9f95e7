// Every allocation of a new thread after a warm-up, timed one by one.
#include <algorithm>
#include <array>
#include <memory>
#include <string>
#include <vector>

#include "harness/cell.hpp"
#include "harness/device.hpp"
#include "harness/team.hpp"
#include "harness/timing.hpp"
#include "harness/working_set.hpp"

namespace warmpool::bench {
namespace {

constexpr std::size_t kLiveBlocks = 8;
constexpr std::size_t kAllocations = 100'000;

enum class Memory { device, pinned };

struct Run {
  std::vector<double> ns;  // For each allocation, in order.
  double driver_allocations = 0;
};

// Each new block takes the place of the oldest.
void time_allocations(Lane& lane, std::size_t bytes, std::vector<double>& ns) {
  std::array<void*, kLiveBlocks> blocks{};
  ns_per_step(1, [] {});  // The clock's own first call is not the allocator's.
  for (std::size_t i = 0; i < ns.size() + kLiveBlocks; ++i) {
    void*& block = blocks[i % kLiveBlocks];
    if (block != nullptr) lane.deallocate(block, bytes);
    if (i < ns.size()) ns[i] = ns_per_step(1, [&] { block = lane.allocate(bytes); });
  }
}

// Has no times if the contender cannot warm up.
Run run_fresh(const Contender& contender, Memory memory, std::size_t bytes) {
  cudaStream_t stream = stream_at(0);
  const auto allocator = memory == Memory::device ? contender.make({}) : contender.make_pinned();
  // Twice what is live, for blocks that are freed and not yet known to be finished.
  if (!allocator->warm_up(bytes, 2 * kLiveBlocks)) return {};
  const std::uint64_t before = allocator->driver_allocations().value_or(0);
  const auto lane = allocator->lane(stream);
  Run run{std::vector<double>(kAllocations)};
  Team(1).run([&](std::size_t /*member*/) {
    allocator->warm_up_thread(stream);
    time_allocations(*lane, bytes, run.ns);
  });
  run.driver_allocations =
      static_cast<double>(allocator->driver_allocations().value_or(0) - before);
  return run;
}

Figures warmed(const Trial& trial, Memory memory, std::size_t bytes) {
  const Contender& contender = trial.contender;
  if (memory == Memory::device ? !contender.make : !contender.make_pinned) return {};
  Run run = run_fresh(contender, memory, bytes);
  if (run.ns.empty()) return {};

  std::sort(run.ns.begin() + 1, run.ns.end());
  return {{"first_ns", run.ns.front()},
          {"median_ns", run.ns[kAllocations / 2]},
          {"p999_ns", run.ns[kAllocations / 1000 * 999]},
          {"worst_ns", run.ns.back()},
          {"driver_allocations", run.driver_allocations}};
}

}  // namespace

void add_warmed_cells(Cells& cells) {
  const auto add = [&](const std::string& name, Memory memory, std::size_t bytes) {
    cells.push_back(
        {"warmed/" + name, [=](const Trial& trial) { return warmed(trial, memory, bytes); }});
  };
  add("device/4KiB", Memory::device, 4 * kKiB);
  add("device/10MiB", Memory::device, 10 * kMiB);
  add("pinned/4KiB", Memory::pinned, 4 * kKiB);
  add("pinned/10MiB", Memory::pinned, 10 * kMiB);
}

}  // namespace warmpool::bench
