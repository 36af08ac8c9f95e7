// What publishing and recording add to a hit. Pools with and without them take turns.
#include <unistd.h>

#include <array>
#include <filesystem>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "harness/cell.hpp"
#include "harness/lanes.hpp"
#include "harness/team.hpp"
#include "harness/timing.hpp"
#include "harness/working_set.hpp"

namespace warmpool::bench {
namespace {

constexpr std::size_t kBytes = 4 * kKiB;
// Turns are short, so that a slow spell of the host falls on all the pools. Together they span many
// publications, and many times what a thread's buffers hold, so that writing the trace counts.
constexpr std::size_t kSteps = 50'000;
constexpr std::size_t kPublishingTurns = 200;
constexpr std::size_t kRecordingTurns = 20;

class Subject {
 public:
  Subject(const Contender& contender, const NamedSettings& settings, std::size_t threads)
      : allocator_(contender.make_with(settings)), lanes_(open_lanes(*allocator_, threads)) {}

  double ns_a_pair(Team& team) {
    std::vector<double> ns(lanes_.size());
    team.run([&](std::size_t i) {
      ns[i] = ns_per_step(kSteps, [&] { allocate_and_free(*lanes_[i], kBytes, kSteps); });
    });
    return median(ns);
  }

 private:
  std::unique_ptr<Allocator> allocator_;
  Lanes lanes_;
};

// The mean ns a pair of a quiet pool, and of one with `settings`. A median would leave out the few
// turns in which statistics are published.
std::pair<double, double> compare(const Contender& contender, const NamedSettings& settings,
                                  std::size_t threads, std::size_t turns) {
  std::array subjects = {Subject(contender, {{"publish", "off"}}, threads),
                         Subject(contender, settings, threads)};
  Team team(threads);
  for (Subject& subject : subjects) subject.ns_a_pair(team);
  std::array<double, 2> means{};
  for (std::size_t turn = 0; turn < turns; ++turn) {
    for (const std::size_t which : {turn % 2, 1 - turn % 2}) {
      means[which] += subjects[which].ns_a_pair(team) / static_cast<double>(turns);
    }
  }
  return {means[0], means[1]};
}

Figures observed(const Contender& contender, std::size_t threads) {
  if (!contender.make_with) return {};
  const auto [quiet, published] =
      compare(contender, {{"publish", "on"}}, threads, kPublishingTurns);
  const std::filesystem::path trace = std::filesystem::temp_directory_path() /
                                      ("warmpool-bench-" + std::to_string(getpid()) + ".trace");
  const auto [unrecorded, recorded] =
      compare(contender, {{"publish", "off"}, {"record", trace}}, threads, kRecordingTurns);
  std::filesystem::remove(trace);
  return {{"quiet_ns", quiet},
          {"published_ns", published},
          {"publishing_share", published / quiet - 1},
          {"recording_ns", (recorded - unrecorded) / 2}};
}

}  // namespace

void add_observed_cells(Cells& cells) {
  for (const std::size_t threads : {1U, 16U}) {
    cells.push_back({"observed/" + std::to_string(threads) + "/4KiB",
                     [=](const Trial& trial) { return observed(trial.contender, threads); }});
  }
}

}  // namespace warmpool::bench
