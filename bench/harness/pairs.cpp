#include "harness/pairs.hpp"

#include "harness/device.hpp"
#include "harness/team.hpp"
#include "harness/timing.hpp"
#include "harness/working_set.hpp"

namespace warmpool::bench {
namespace {

// Where every call reaches the driver, a pass of the usual least length would take seconds.
constexpr std::size_t kUncachedSteps = 2;

Figures pairs(const Trial& trial, MakerOfKind maker, std::size_t threads, std::size_t bytes) {
  if (!(trial.contender.*maker)) return {};
  const auto allocator = (trial.contender.*maker)();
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

}  // namespace

void add_pair_cells(Cells& cells, const std::string& family, MakerOfKind maker) {
  for (const std::size_t threads : {1U, 16U}) {
    const std::string prefix = family + "/" + std::to_string(threads) + "/";
    cells.push_back({prefix + "4KiB",
                     [=](const Trial& trial) { return pairs(trial, maker, threads, 4 * kKiB); }});
    cells.push_back({prefix + "10MiB",
                     [=](const Trial& trial) { return pairs(trial, maker, threads, 10 * kMiB); }});
  }
}

}  // namespace warmpool::bench
