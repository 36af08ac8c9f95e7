// Finds the process that a PID or a file name stands for.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "formats/snapshot/published.hpp"

namespace warmpool::command {

struct Process {
  std::string file;
  bool running = false;
  Snapshot snapshot;
};

inline constexpr const char* kHowToBeAllowed =
    "run as the same user or as root, or start the program with WARMPOOL_PUBLISH_MODE=0644";

// These three throw Failure or SnapshotError.
std::vector<PublishedFile> published_in(const std::string& folder);
Process read_process(const std::string& path);

struct Located {
  Process process;
  std::string note;  // Why it is not the running process with that PID, if it is not.
};

// Returns the process that publishes under this PID, or else its only pooled descendant. For a
// process that has ended it returns the out-of-memory snapshot, unless `must_run`.
Located locate_pid(const std::string& pid, const std::string& folder, bool must_run);

// Returns the snapshot that the process saved by itself when it ran out of memory. It is found only
// for a process of this user and host.
std::optional<Process> last_shortage_of(const Snapshot& process);

// Says that the process has ended, and where its out-of-memory snapshot is.
std::string ending_of(const Snapshot& process);

}  // namespace warmpool::command
