// Puts the sizes that a run needs into words, with the lines to type. Why it ran out of memory, and
// what to do about that, is for the diagnosis to say; nothing here contradicts it.
#pragma once

#include <string>
#include <vector>

#include "inspect/snapshot/snapshot.hpp"
#include "report/findings.hpp"
#include "report/report.hpp"

namespace warmpool::report {

// `path` is the trace's, as the user gave it.
std::vector<Advice> advise(const PoolRun& run, const PoolReport& pool,
                           const diagnosis::Situation& situation, const Findings& found,
                           const std::string& path);

std::vector<Advice> advise(const Snapshot& snapshot, const PoolSnapshot& pool);

}  // namespace warmpool::report
