// What this process's control groups allow it. Each gives nothing if they set no bound. `root` is
// for tests.
#pragma once

#include <optional>
#include <string>

#include "base/units.hpp"

namespace warmpool::control_groups {

// Whole cores' time, and at least one. Threads beyond it would get the whole process paused.
std::optional<unsigned> cpu_quota(const std::string& root = {});

std::optional<Bytes> memory_limit(const std::string& root = {});

// What more it can have before it is killed, counting the file cache as free.
std::optional<Bytes> memory_left(const std::string& root = {});

}  // namespace warmpool::control_groups
