// Reads snapshot files. docs/formats.md describes the format.
#pragma once

#include <filesystem>

#include "inspect/snapshot/json.hpp"

namespace warmpool {

// Throws SnapshotError, naming the file and the cause. The result is as `parse_snapshot` promises.
Snapshot read_snapshot(const std::filesystem::path& path);

// Tells a snapshot from a trace by its first bytes. Returns false if the file cannot be read.
bool is_snapshot(const std::filesystem::path& path);

}  // namespace warmpool
