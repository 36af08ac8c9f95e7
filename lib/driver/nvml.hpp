// NVIDIA's management library, which reads a device without a CUDA context. So unlike CUDA it may
// be called while another thread resets the device.
#pragma once

#include <cuda.h>

#include <cstddef>
#include <optional>

namespace warmpool::driver::nvml {

// Returns nothing if NVML is not installed, or does not know the device.
std::optional<std::size_t> free_bytes(const CUuuid& device);

}  // namespace warmpool::driver::nvml
