// Pinned host memory: reusing it, getting more, and how much is pinned for what is live.
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "harness/cell.hpp"
#include "harness/device.hpp"
#include "harness/team.hpp"
#include "harness/timing.hpp"
#include "harness/working_set.hpp"

namespace warmpool::bench {
namespace {

// Where every call pins or unpins, a pass of the usual least length would take seconds.
constexpr std::size_t kUncachedSteps = 2;
constexpr std::size_t kGrowths = 3;

Figures churn(const Trial& trial, std::size_t threads, std::size_t bytes) {
  if (!trial.contender.make_pinned) return {};
  const auto allocator = trial.contender.make_pinned();
  std::vector<std::unique_ptr<Lane>> lanes(threads);
  for (std::size_t i = 0; i < threads; ++i) lanes[i] = allocator->lane(stream_at(i));
  Team team(threads);

  const auto pass = [&](std::size_t steps) {
    std::vector<double> ns(threads);
    team.run([&](std::size_t i) {
      Lane& lane = *lanes[i];
      ns[i] = ns_per_step(steps, [&] {
        for (std::size_t n = 0; n < steps; ++n) lane.deallocate(lane.allocate(bytes), bytes);
      });
    });
    return median(ns);
  };
  Figures figures = trial.contender.caches ? time_passes(trial.pass_time, pass)
                                           : time_passes_of(kUncachedSteps, pass);
  add_peaks(figures, *allocator, threads * bytes);
  return figures;
}

// An allocator that put the pinning off until later would look fast.
void require_pinned(const void* address) {
  cudaPointerAttributes attributes{};
  check(cudaPointerGetAttributes(&attributes, address), "cudaPointerGetAttributes");
  if (attributes.type != cudaMemoryTypeHost) throw std::runtime_error("the block is not pinned");
}

Figures grow(const Trial& trial) {
  if (!trial.contender.make_pinned) return {};
  std::vector<double> samples(kGrowths);
  for (double& sample : samples) {
    const auto allocator = trial.contender.make_pinned();
    const auto lane = allocator->lane(stream_at(0));
    void* first = lane->allocate(4 * kKiB);  // Starting up is not growing.
    void* block = nullptr;
    sample = ns_per_step(1, [&] { block = lane->allocate(kGiB); });
    require_pinned(block);
    require_pinned(static_cast<char*>(block) + kGiB - 1);
    lane->deallocate(block, kGiB);
    lane->deallocate(first, 4 * kKiB);
  }
  return summarize(samples);
}

// Just over a power of two, where rounding costs most.
Figures hold(const Trial& trial) {
  constexpr std::size_t kBytes = 33 * kMiB;
  if (!trial.contender.make_pinned) return {};
  const auto allocator = trial.contender.make_pinned();
  if (!allocator->peak_reserved_bytes()) return {};
  const auto lane = allocator->lane(stream_at(0));
  std::vector<void*> blocks(100);
  for (void*& block : blocks) block = lane->allocate(kBytes);
  const auto reserved = static_cast<double>(allocator->peak_reserved_bytes().value_or(0));
  for (void* block : blocks) lane->deallocate(block, kBytes);
  const auto live = static_cast<double>(blocks.size() * kBytes);
  return {{"peak_reserved_bytes", reserved}, {"peak_live_bytes", live}, {"ratio", reserved / live}};
}

}  // namespace

void add_pinned_cells(Cells& cells) {
  for (const std::size_t threads : {1U, 16U}) {
    const std::string prefix = "pinned/" + std::to_string(threads) + "/";
    cells.push_back(
        {prefix + "4KiB", [=](const Trial& trial) { return churn(trial, threads, 4 * kKiB); }});
    cells.push_back(
        {prefix + "10MiB", [=](const Trial& trial) { return churn(trial, threads, 10 * kMiB); }});
  }
  cells.push_back({"pinning/1GiB", grow});
  cells.push_back({"pinned-memory/33MiB", hold});
}

}  // namespace warmpool::bench
