// Puts what a run needs into words, with the lines to type.
#pragma once

#include <string>
#include <vector>

#include "inspect/snapshot/snapshot.hpp"
#include "report/findings.hpp"
#include "report/report.hpp"

namespace warmpool::report {

// `path` is the trace's, as the user gave it.
std::vector<Advice> advise(const PoolRun& run, const PoolReport& pool, const Findings& found,
                           const std::string& path);

std::vector<Advice> advise(const PoolSnapshot& pool);

}  // namespace warmpool::report
