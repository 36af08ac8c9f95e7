// What the process's variables say about the machine.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sim/control.hpp"

namespace warmpool::sim {

Machine machine_from_environment();

std::optional<std::string> variable(const char* name);

// The physical indices that a value of CUDA_VISIBLE_DEVICES leaves, in its order.
std::vector<int> visible_devices(const std::optional<std::string>& list, int devices);

}  // namespace warmpool::sim
