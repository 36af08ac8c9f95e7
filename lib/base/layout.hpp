// Finds the files that come with the library, in a build folder or under any prefix.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace warmpool {

inline constexpr const char* kSimulatedDriver = "sim/libcuda.so.1";

std::optional<std::filesystem::path> find_companion(const char* name);

// "<name>, under <folder> or <folder>", for the error when `find_companion` finds nothing.
std::string describe_search(const char* name);

}  // namespace warmpool
