// PyTorch's memory snapshot, which is a pickle.
#pragma once

#include <memory>
#include <string_view>

#include "formats/trace/input.hpp"

namespace warmpool {

bool is_pickle(std::string_view start);

// The snapshot as a CSV trace. The Python package's converter does the work, in a child process, so
// that there is one reader of pickles and it is Python's own. Throws TraceFault.
std::unique_ptr<TraceInput> convert_torch_snapshot(TraceInput& pickle);

}  // namespace warmpool
