// Lists the machine's GPUs as nvidia-smi does, so that `top` shows those without a pool too.
#pragma once

#include <vector>

#include "stats/gpus.hpp"

namespace warmpool::command {

// Returns nothing where NVIDIA's management library is not installed. It creates no CUDA context.
std::vector<PhysicalGpu> nvml_gpus();

}  // namespace warmpool::command
