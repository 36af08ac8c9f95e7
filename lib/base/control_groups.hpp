// What this process's control groups allow it. Each function returns nothing if the groups set no
// bound. Tests pass a `root` that stands for "/".
#pragma once

#include <optional>
#include <string>

#include "base/units.hpp"

namespace warmpool::control_groups {

// The quota in whole cores, and at least one. More busy threads than that would get the whole
// process paused.
std::optional<unsigned> cpu_quota(const std::string& root = {});

std::optional<Bytes> memory_limit(const std::string& root = {});

// How much more memory the process can use before it is killed. The file cache counts as free.
std::optional<Bytes> memory_left(const std::string& root = {});

}  // namespace warmpool::control_groups
