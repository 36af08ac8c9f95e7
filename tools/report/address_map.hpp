// Where the blocks lie at each of the timeline's moments.
#pragma once

#include <vector>

#include "report/names.hpp"
#include "report/pool_run.hpp"
#include "report/report.hpp"

namespace warmpool::report {

// Addresses that are live, or reserved, for a run of moments.
struct Stay {
  std::uint64_t address = 0;
  Origin block;
  std::uint16_t first = 0;
  std::uint16_t until = 0;
};

struct Layout {
  std::vector<Stay> reserved;
  std::vector<Stay> blocks;
  std::uint32_t moments = 1;
  std::uint32_t peak = 0;
};

// Leaves out what comes and goes between two moments.
Layout layout_of(const PoolRun& run, const FreePositions& freed,
                 const std::vector<Column>& columns);

// Lists the largest pieces, those at the peak first, and sums the rest by cell. `pools` maps share
// the page.
AddressMap address_map(Layout layout, Names& names, std::size_t pools);

}  // namespace warmpool::report
