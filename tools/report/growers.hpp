#pragma once

#include "pool/diagnosis/situation.hpp"
#include "report/names.hpp"

namespace warmpool::report {

// Lists the holders that keep growing, and says when they will have filled the pool.
void add_growers(const diagnosis::Situation& situation, Names& names, PoolReport& pool);

}  // namespace warmpool::report
