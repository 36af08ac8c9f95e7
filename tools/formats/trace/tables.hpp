// The two traces that are tables of text. The header tells which it is. Readers throw TraceFault.
#pragma once

#include "formats/trace/rows.hpp"
#include "formats/trace/trace.hpp"

namespace warmpool {

bool is_csv_trace(const TraceRows& rows);
Recording read_csv_trace(TraceRows& rows, const ProgressCallback& progress);

bool is_rmm_log(const TraceRows& rows);
Recording read_rmm_log(TraceRows& rows, const ProgressCallback& progress);

}  // namespace warmpool
