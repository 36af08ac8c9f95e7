// The part of a trace that a replay runs.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "record/trace/recording.hpp"

namespace warmpool::command {

inline constexpr std::size_t kMostReplayThreads = 256;
inline constexpr std::size_t kMostReplayStreams = 4096;

// Returns `wanted`, or by default the device of the trace's last failure, or else its first. Throws
// Failure if the trace has no calls for it.
int choose_device(const Recording& trace, std::optional<int> wanted,
                  std::vector<std::string>& notes);

// Keeps the calls of one device, and numbers its threads and streams afresh. Beyond the limits
// above, several get one number, and a note says so.
void select_for_replay(Recording& trace, int device, std::vector<std::string>& notes);

}  // namespace warmpool::command
