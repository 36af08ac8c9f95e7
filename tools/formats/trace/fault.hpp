#pragma once

#include <cstddef>
#include <string>

#include "base/text.hpp"

namespace warmpool {

// What is wrong with a trace. read_recording adds the file's name.
struct TraceFault {
  std::size_t line = 0;  // From 1; 0 if no line is at fault.
  std::string cause;
};

inline TraceFault too_many(const std::string& plural, std::size_t limit) {
  return {0, formatted("there are more {} than the limit of {}; use the first part of the trace",
                       plural, limit)};
}

// For a recorded trace, whose blocks count from 1.
inline TraceFault in_block(std::size_t block, const TraceFault& fault) {
  return {0, formatted("block {}: {}", block, fault.cause)};
}

}  // namespace warmpool
