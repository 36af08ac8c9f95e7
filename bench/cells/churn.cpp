// Each thread allocates and frees on a stream of its own, or with no stream.
#include <algorithm>
#include <memory>
#include <string>
#include <vector>

#include "harness/cell.hpp"
#include "harness/lanes.hpp"
#include "harness/team.hpp"
#include "harness/timing.hpp"
#include "harness/working_set.hpp"

namespace warmpool::bench {
namespace {

// Too long for a branch predictor to learn.
constexpr std::size_t kMixedPlanLength = 65536;

template <typename Work>
Figures time_median_thread(const Trial& trial, Team& team, std::size_t threads, const Work& work) {
  return time_passes(trial.pass_time, [&](std::size_t steps) {
    std::vector<double> ns(threads);
    team.run([&](std::size_t i) { ns[i] = ns_per_step(steps, [&] { work(i, steps); }); });
    return median(ns);
  });
}

Figures one_size(const Trial& trial, std::size_t threads, std::size_t bytes) {
  const auto allocator = trial.contender.make({threads * bytes});
  const Lanes lanes = open_lanes(*allocator, threads);
  Team team(threads);
  Figures figures = time_median_thread(trial, team, threads, [&](std::size_t i, std::size_t steps) {
    allocate_and_free(*lanes[i], bytes, steps);
  });
  add_peaks(figures, *allocator, threads * bytes);
  return figures;
}

// As if the threads kept in step. Counting while they run would add to the time.
std::size_t planned_peak(const std::vector<std::unique_ptr<WorkingSet>>& sets) {
  std::vector<std::size_t> sums;
  for (const auto& set : sets) {
    const std::vector<std::size_t> bytes = set->planned_live_bytes();
    sums.resize(bytes.size());
    for (std::size_t i = 0; i < bytes.size(); ++i) sums[i] += bytes[i];
  }
  return *std::max_element(sums.begin(), sums.end());
}

Figures mixed(const Trial& trial, std::size_t threads) {
  const auto allocator = trial.contender.make({threads * kMixedLiveBlocks * kMixedSizes.mean()});
  const Lanes lanes = open_lanes(*allocator, threads);
  std::vector<std::unique_ptr<WorkingSet>> sets(threads);
  Team team(threads);
  team.run([&](std::size_t i) {
    sets[i] = std::make_unique<WorkingSet>(*lanes[i], kMixedSizes, kMixedLiveBlocks, i);
    sets[i]->fill(kMixedLiveBlocks);
    sets[i]->plan(kMixedPlanLength);
  });
  const std::size_t peak_live_bytes = planned_peak(sets);
  Figures figures = time_median_thread(
      trial, team, threads, [&](std::size_t i, std::size_t steps) { sets[i]->replace(steps); });
  add_peaks(figures, *allocator, peak_live_bytes);
  team.run([&](std::size_t i) { sets[i]->clear(); });
  return figures;
}

Figures without_stream(const Trial& trial) {
  constexpr std::size_t kBytes = 10 * kMiB;
  const auto allocator = trial.contender.make({kBytes});
  const auto lane = allocator->lane_without_stream();
  if (!lane) return {};
  Figures figures = time_passes(trial.pass_time, [&](std::size_t steps) {
    return ns_per_step(steps, [&] { allocate_and_free(*lane, kBytes, steps); });
  });
  add_peaks(figures, *allocator, kBytes);
  return figures;
}

}  // namespace

void add_churn_cells(Cells& cells) {
  for (const std::size_t threads : {1U, 16U}) {
    const std::string prefix = "churn/" + std::to_string(threads) + "/";
    cells.push_back(
        {prefix + "4KiB", [=](const Trial& trial) { return one_size(trial, threads, 4 * kKiB); }});
    cells.push_back({prefix + "10MiB",
                     [=](const Trial& trial) { return one_size(trial, threads, 10 * kMiB); }});
    cells.push_back({prefix + "mixed", [=](const Trial& trial) { return mixed(trial, threads); }});
  }
  cells.push_back({"no-stream/10MiB", without_stream});
}

}  // namespace warmpool::bench
