// The `check` setting's list of blocks that were never freed.
#pragma once

#include "pool/arena/arena.hpp"

namespace warmpool {

// Logs a warning if any block is live.
void report_leaks(Arena& arena, const char* when);

}  // namespace warmpool
