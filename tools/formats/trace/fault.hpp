#pragma once

#include <cstddef>
#include <string>

namespace warmpool {

// What is wrong with a trace. read_recording adds the file's name.
struct TraceFault {
  std::size_t line = 0;  // From 1; 0 if no line is at fault.
  std::string cause;
};

inline TraceFault too_many(const std::string& plural, std::size_t limit) {
  return {0, "there are more " + plural + " than the limit of " + std::to_string(limit) +
                 "; use the first part of the trace"};
}

// For a recorded trace, whose blocks count from 1.
inline TraceFault in_block(std::size_t block, const TraceFault& fault) {
  return {0, "block " + std::to_string(block) + ": " + fault.cause};
}

}  // namespace warmpool
