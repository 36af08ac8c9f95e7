// Snapshots that the settings ask for. A failure to write one never becomes the program's.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "inspect/snapshot/snapshot.hpp"

namespace warmpool::inspect {

// The words of `snapshot-on-oom`.
inline constexpr std::string_view kAutomatic = "auto";
inline constexpr std::string_view kOff = "off";

// Where `auto` saves oom-HOST-PID.json. The folder may not exist. Throws filesystem_error if there
// is no temporary folder.
std::filesystem::path automatic_folder();

// Throws Error.
void write_snapshot(const std::string& path, const Snapshot& snapshot);

// Does nothing for an empty pattern.
void save_at_end(const std::string& pattern) noexcept;

// Gives a line for the error, or nothing. A process has one such file, which it rewrites rarely.
// With `log_first`, the first such error is logged too.
std::string save_on_out_of_memory(const std::string& setting, const std::string& error,
                                  bool log_first);

// As paths::claim, with a warning if the file is not the one named.
std::string claim_output(const std::string& pattern);

}  // namespace warmpool::inspect
