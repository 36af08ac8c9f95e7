#pragma once

#include "report/names.hpp"
#include "report/pool_run.hpp"

namespace warmpool::report {

// Gives a colour to each of the largest holders, and adds their live bytes to the
// pool's columns. No holder may have been named yet.
void add_colours(const PoolRun& run, Names& names, PoolReport& pool);

}  // namespace warmpool::report
