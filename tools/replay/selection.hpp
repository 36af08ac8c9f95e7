// The part of a trace that a replay runs.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "record/trace/recording.hpp"

namespace warmpool::command {

inline constexpr std::size_t kMostReplayThreads = 256;
inline constexpr std::size_t kMostReplayStreams = 4096;

// Keeps the calls of one device, by default the first in the trace, and numbers its threads and
// streams afresh. Beyond the limits above, several get one number. Returns notes for the user about
// what it has changed. Throws Failure if the trace has no calls for the device.
std::vector<std::string> select_for_replay(Recording& trace, std::optional<int> device);

}  // namespace warmpool::command
