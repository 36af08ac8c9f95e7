#include "harness/device.hpp"

#include <dlfcn.h>

#include <stdexcept>
#include <vector>

namespace warmpool::bench {

void throw_cuda_error(cudaError_t status, const char* call) {
  throw std::runtime_error(std::string(call) + " failed: " + cudaGetErrorString(status));
}

void open_device() {
  void* driver = dlopen("libcuda.so.1", RTLD_LAZY);
  if (driver == nullptr) throw std::runtime_error("no GPU: libcuda.so.1 cannot be loaded");
  if (dlsym(driver, "warmpool_sim_present") != nullptr) {
    throw std::runtime_error("libcuda.so.1 is the simulated driver, whose timings are not a GPU's");
  }
  check(cudaSetDevice(kDevice), "no GPU: cudaSetDevice");
  check(cudaFree(nullptr), "creating the context");
}

cudaStream_t stream_at(std::size_t index) {
  static std::vector<cudaStream_t> streams;
  while (streams.size() <= index) {
    cudaStream_t stream = nullptr;
    check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "cudaStreamCreateWithFlags");
    streams.push_back(stream);
  }
  return streams[index];
}

void* driver_symbol(const char* name) {
  void* call = dlsym(dlopen("libcuda.so.1", RTLD_NOW), name);
  if (call == nullptr) throw std::runtime_error(std::string("the driver lacks ") + name);
  return call;
}

std::string cuda_runtime_version() {
  return std::to_string(CUDART_VERSION / 1000) + "." + std::to_string(CUDART_VERSION % 1000 / 10);
}

}  // namespace warmpool::bench
