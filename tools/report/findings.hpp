// What a run needs of a pool, found by replaying it or, past the time allowed, estimated.
#pragma once

#include "report/pool_run.hpp"
#include "report/simulator.hpp"

namespace warmpool::report {

struct Finding {
  Bytes bytes = 0;
  bool replayed = false;
};

struct Findings {
  Bytes beyond_device = 0;  // Live and asked for at the last failure, if that could not fit.
  bool went_on = false;     // An allocation succeeded after that failure.
  bool covers_a_failure = false;
  Finding limit;
  unsigned limit_passes = 0;  // How many passes over the run have fitted in that limit.
  Finding warm_up;
  Finding plain;    // Reserved with no limit.
  Finding compact;  // The same with `compact` and the mapped backing.
};

// Returns what a pool with `compact` aims to reserve at most, for this peak of live bytes.
Bytes compact_target(Bytes peak_live);

// Only device memory is replayed. The other kinds take the host's real memory even on the simulated
// driver.
inline bool is_replayed(const PoolRun& run) { return run.pool().kind == MemoryKind::device; }

// `seconds` is the processor time left for replays, and is reduced by what they take.
Findings examine(const PoolRun& run, Bytes peak_reserved, Simulator& simulator, double& seconds);

}  // namespace warmpool::report
