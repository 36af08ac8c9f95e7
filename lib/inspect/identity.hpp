// What a snapshot says of its process.
#pragma once

#include <string>

#include "inspect/snapshot/snapshot.hpp"

namespace warmpool::inspect {

// A snapshot of no pool. It reads the environment, which only the program's own threads may do.
Snapshot identify_process();

}  // namespace warmpool::inspect
