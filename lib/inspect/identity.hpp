// What a snapshot says of its process.
#pragma once

#include <atomic>
#include <string>

#include "inspect/snapshot/snapshot.hpp"

namespace warmpool::inspect {

// Set before this copy's first pool is made. It guards no data.
inline constinit std::atomic<bool> is_the_preload = false;

// A snapshot of no pool. It reads the environment, which only the program's own threads may do.
Snapshot identify_process();

}  // namespace warmpool::inspect
