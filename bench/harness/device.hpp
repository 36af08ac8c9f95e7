// The device that the benchmark runs on: the first visible one.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <string>

namespace warmpool::bench {

inline constexpr int kDevice = 0;

[[noreturn]] void throw_cuda_error(cudaError_t status, const char* call);

inline void check(cudaError_t status, const char* call) {
  if (status != cudaSuccess) throw_cuda_error(status, call);
}

/// Creates the context. Throws if there is no GPU, or if the driver is the simulated one.
void open_device();

/// A non-blocking stream that lasts as long as the process, because some peers use a stream's
/// handle until they are destroyed. For the main thread only.
cudaStream_t stream_at(std::size_t index);

/// A function of the driver's, by its exported name. Throws if there is none.
void* driver_symbol(const char* name);

template <typename Call>
Call driver_call(const char* name) {
  return reinterpret_cast<Call>(driver_symbol(name));
}

/// As "13.0".
std::string cuda_runtime_version();

}  // namespace warmpool::bench
