#include "report/trials.hpp"

#include <ctime>

#include "heap/size_class.hpp"
#include "replay/replayer.hpp"
#include "term/progress.hpp"

namespace warmpool::report {
namespace {

// A call that moves pages takes long, so the clock is read often.
constexpr std::uint32_t kClockStep = 512;
// A run's start, when the pool grows, says little about its pace.
constexpr double kSecondsToJudgePace = 0.3;

double processor_seconds() { return static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }

}  // namespace

std::optional<TrialResult> Trials::run(const char* stage, const Trial& trial) {
  if (given_up_ || seconds_ <= 0) return std::nullopt;
  const double start = processor_seconds();
  const std::optional<TrialResult> result = replay(stage, trial, start);
  seconds_ -= processor_seconds() - start;
  given_up_ = !result;
  return result;
}

std::optional<TrialResult> Trials::replay(const char* stage, const Trial& trial, double start) {
  if (std::max(trial.limit, trial.warm_up) > simulator_.device_bytes()) return std::nullopt;
  Settings settings = simulator_.settings();
  settings.backing = trial.backing;
  settings.compact = trial.compact;
  if (trial.limit != 0) settings.limit = trial.limit;
  command::Replayer replayer(run_.recording(), 0, settings);
  WarmUp plan;
  plan.device_bytes = trial.warm_up;
  if (trial.warm_up != 0) replayer.pool().warm_up(plan);

  Bytes limit = trial.limit;
  const auto make_room_for = [&](auto attempt) {
    for (Bytes more = kTract; !attempt(); more *= 2) {
      if (limit == 0 || limit > simulator_.device_bytes()) return false;
      replayer.pool().set_limit(limit += more);
    }
    return true;
  };

  command::Progress progress(stage);
  Bytes live = 0;
  const std::uint32_t steps = run_.size() * trial.passes;
  const std::uint32_t most_steps = steps + run_.size() * trial.spare_passes;
  std::uint32_t step = 0;
  for (std::uint32_t position = 0; step < most_steps; ++step, ++position) {
    if (step >= steps && limit != trial.limit) break;
    if (step % kClockStep == 0) {
      progress.show(static_cast<double>(step) / most_steps);
      const double taken = processor_seconds() - start;
      // Half of the time stays for the trials that follow.
      if (step >= steps && taken > seconds_ / 2) break;
      const double foreseen = taken > kSecondsToJudgePace ? taken * steps / (step + 1) : 0;
      if (taken > seconds_ || (step < steps && foreseen > 2 * seconds_)) return std::nullopt;
    }
    if (position == run_.size()) {
      replayer.end_pass();
      live = position = 0;
    }
    const RecordedEvent& event = run_[position];
    if (event.bytes == 0) continue;
    if (event.op == Op::free) {
      replayer.free(event);
      live -= event.bytes;
    } else if (event.op == Op::allocate) {
      if (!make_room_for([&] { return replayer.allocate(event); })) return {};
      live += event.bytes;
    } else if (event.op == Op::failure && run_.could_fit(live, event.bytes)) {
      if (!make_room_for([&] { return replayer.retry_failure(event); })) return {};
    }
  }
  return TrialResult{replayer.pool().stats(), limit, step / run_.size()};
}

}  // namespace warmpool::report
