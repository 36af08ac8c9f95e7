// Replays of one run with other settings, within an allowance of processor time.
#pragma once

#include <optional>

#include "report/simulator.hpp"

namespace warmpool::report {

struct Trial {
  Backing backing = Backing::mapped;
  bool compact = false;
  Bytes limit = 0;  // If set, it is raised whenever a block does not fit.
  Bytes warm_up = 0;
  unsigned passes = 1;
  // These passes follow within half of the time, and until the limit has to be raised.
  unsigned spare_passes = 0;
};

struct TrialResult {
  Stats stats;
  Bytes limit = 0;
  unsigned passes = 0;  // Those that were completed.
};

class Trials {
 public:
  Trials(const PoolRun& run, Simulator& simulator, double& seconds)
      : run_(run), simulator_(simulator), seconds_(seconds) {}

  // The run's failed allocations that could fit are made too, and freed at once. Returns nothing if
  // the time is too short or the simulated device too small, and then does so for all later trials.
  std::optional<TrialResult> run(const char* stage, const Trial& trial);

 private:
  std::optional<TrialResult> replay(const char* stage, const Trial& trial, double start);

  const PoolRun& run_;
  Simulator& simulator_;
  double& seconds_;
  bool given_up_ = false;
};

}  // namespace warmpool::report
