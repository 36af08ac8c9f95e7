#pragma once

#include <vector>

#include "base/units.hpp"
#include "warmpool/warm_up.hpp"

namespace warmpool {

// What a run has needed of one kind of memory.
struct Needs {
  Bytes bytes = 0;
  std::vector<Blocks> blocks{};  // Only where each block is a driver allocation of its own.
  std::size_t events = 0;
};

}  // namespace warmpool
