// Why the recorded run, and its replay, ran out of memory.
#pragma once

#include "replay/replay.hpp"
#include "replay/replayer.hpp"

namespace warmpool::command {

// Counts the recorded failures on one device, and notes their cause. The trace must still have its
// events `reserve` and `release`.
void report_recorded_failures(const Recording& trace, int device, ReplayReport& report);

// Words the replay's first failure. The figures are those of the replay's pool, but the holders are
// the trace's, which has their call sites and the pace at which they grew.
void report_first_failure(const Recording& trace, const Replayer::Refusal& refusal,
                          ReplayReport& report);

}  // namespace warmpool::command
