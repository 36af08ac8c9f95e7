// The parts of a run that has gaps between its rows. In the staging block its rows are packed.
#pragma once

#include <algorithm>

#include "transfer/route.hpp"

namespace warmpool::transfer {

// Calls visit(host address, bytes) for each unbroken part of the run's `bytes` from `offset` on.
template <typename Visit>
void for_each_host_part(const Run& run, Bytes offset, Bytes bytes, Visit visit) {
  const Bytes width = run.rows.width;
  if (width == 0) return visit(run.host + offset, bytes);
  std::byte* row = run.host + offset / width * run.rows.host_pitch;
  for (Bytes column = offset % width; bytes != 0; column = 0, row += run.rows.host_pitch) {
    const Bytes part = std::min(bytes, width - column);
    visit(row + column, part);
    bytes -= part;
  }
}

// Queues the transfer between `staged` and the run's `bytes` from `offset` on. It takes at most
// three calls: for the end of a row, for whole rows, and for the beginning of a row.
void queue_rows(Direction direction, const Run& run, Bytes offset, Bytes bytes, std::byte* staged,
                CUstream stream);

}  // namespace warmpool::transfer
