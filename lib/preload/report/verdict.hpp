// The last line of a report: whether the preload pays, and the command to try.
#pragma once

#include <string>

#include "preload/report/counts.hpp"
#include "preload/report/waits.hpp"

namespace warmpool::preload::verdict {

// Call it at the start, since a program may change its arguments and its environment.
void remember_command();

struct Findings {
  Clock::duration run{};
  Clock::duration saved{};  // By the cache. It is an estimate.
  waits::Total waits;
};

// `other_calls` is the time of the calls that the preload speeds up by a share that is not known.
std::string of_observation(const Findings& findings, Clock::duration other_calls);

// `has_other_calls` says that there were such calls.
std::string of_summary(const Findings& findings, bool has_other_calls);

}  // namespace warmpool::preload::verdict
