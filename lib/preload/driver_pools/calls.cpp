#include "preload/driver_pools/calls.hpp"

#include "api/c/errors.hpp"

namespace warmpool::preload::driver_pools {

CUmemoryPool default_of(int device) {
  CUmemoryPool pool = nullptr;
  driver::check(driver::api().device_default_pool(&pool, device), "find the driver's own pool");
  return pool;
}

Bytes attribute_of(CUmemoryPool pool, CUmemPool_attribute attribute) {
  cuuint64_t value = 0;
  driver::check(driver::api().pool_get_attribute(pool, attribute, &value),
                "ask about the driver's own pool");
  return value;
}

void trim_to(CUmemoryPool pool, Bytes keep) {
  driver::check(driver::api().pool_trim(pool, keep), "trim the driver's own pool");
}

std::optional<int> current_device() noexcept {
  CUdevice device = 0;
  if (driver::api().ctx_get_device(&device) != CUDA_SUCCESS || device >= kMostDevices)
    return std::nullopt;
  return device;
}

std::optional<int> device_of(CUstream stream) noexcept {
  CUcontext context = nullptr;
  if (driver::api().stream_get_ctx(stream, &context) != CUDA_SUCCESS) return std::nullopt;
  std::optional<int> device;
  code_of(LogLevel::info, [&] {
    std::optional<driver::Scope> scope;
    if (context != driver::current_context()) scope.emplace(context);
    device = current_device();
  });
  return device;
}

}  // namespace warmpool::preload::driver_pools
