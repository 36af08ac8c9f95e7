#pragma once

#include <cuda.h>
#include <dlfcn.h>

#include <stdexcept>
#include <string>

namespace warmpool::gpu {

template <typename Function>
Function driver_call(const char* name) {
  void* driver = dlopen("libcuda.so.1", RTLD_LAZY);
  void* call = driver != nullptr ? dlsym(driver, name) : nullptr;
  if (call == nullptr) throw std::runtime_error(std::string("the driver has no ") + name);
  return reinterpret_cast<Function>(call);
}

}  // namespace warmpool::gpu
