// A recording in Chrome's trace event format, which Perfetto opens. docs/command.md describes it.
#pragma once

#include "base/files.hpp"
#include "report/analysis.hpp"

namespace warmpool::report {

void write_perfetto(const Analysis& analysis, const Write& write);

}  // namespace warmpool::report
