// No lock is taken here: a caller may hold the dynamic loader's, which each dl call needs.
#include "preload/hook/real_driver.hpp"

#include <dlfcn.h>

#include <atomic>
#include <new>

#include "preload/hook/hooks.hpp"
#include "preload/hook/machine.hpp"
#include "preload/mode.hpp"
#include "preload/routes/bypass.hpp"
#include "preload/routes/loaded_object.hpp"

namespace warmpool::preload {
namespace {

// Relaxed: they guard no data.
constinit std::atomic<Dlsym> the_glibc_dlsym = nullptr;
constinit std::atomic<Dlsym> the_next_dlsym = nullptr;
// Stored once, and loaded with acquire. Never destroyed.
constinit std::atomic<const RealDriver*> the_driver = nullptr;

template <typename Function>
void resolve(const RealDriver& driver, const char* name, Function& function) {
  function = reinterpret_cast<Function>(driver.symbol(name));
}

RealDriver describe(void* library) {
  RealDriver driver{.library = library};
  PFN_cuDriverGetVersion_v2020 get_version = nullptr;
  resolve(driver, "cuDriverGetVersion", get_version);
  if (get_version == nullptr || get_version(&driver.version) != CUDA_SUCCESS) driver.version = 0;
  driver.simulated = driver.symbol("warmpool_sim_present") != nullptr;
  resolve(driver, "cuCtxGetCurrent", driver.ctx_get_current);
  resolve(driver, "cuCtxSynchronize", driver.ctx_synchronize);
  resolve(driver, "cuCtxGetDevice", driver.ctx_get_device);
  resolve(driver, "cuDeviceGetAttribute", driver.device_get_attribute);
  resolve(driver, "cuDeviceGetName", driver.device_get_name);
  resolve(driver, "cuDeviceTotalMem_v2", driver.device_total_mem);
  resolve(driver, "cuStreamGetId", driver.stream_get_id);
  resolve(driver, "cuMemAlloc_v2", driver.mem_alloc);
  resolve(driver, "cuMemFree_v2", driver.mem_free);
  resolve(driver, "cuPointerGetAttributes", driver.pointer_get_attributes);
  resolve(driver, "cuStreamGetCtx", driver.stream_get_ctx);
  resolve(driver, "cuStreamIsCapturing", driver.stream_is_capturing);
  resolve(driver, "cuThreadExchangeStreamCaptureMode", driver.exchange_capture_mode);
  resolve(driver, "cuDevicePrimaryCtxGetState", driver.primary_get_state);
  resolve(driver, "cuDevicePrimaryCtxRetain", driver.primary_retain);
  resolve(driver, "cuDevicePrimaryCtxRelease_v2", driver.primary_release);
  driver.code = glibc_dlsym()(library, "cuDriverGetVersion");
  driver.bypass = bypass::find(driver);
  return driver;
}

const RealDriver* adopt_driver() {
  // The loader matches the soname, so it does not matter by what path or flags it was loaded.
  void* library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  const auto* found =
      library != nullptr ? new (std::nothrow) RealDriver(describe(library)) : nullptr;
  dlerror();  // Clears our error, so that the program does not see it.
  if (found == nullptr) return nullptr;
  const RealDriver* known = nullptr;
  if (!the_driver.compare_exchange_strong(known, found)) {
    delete found;
    return known;
  }
  return found;
}

}  // namespace

Dlsym glibc_dlsym() noexcept {
  Dlsym glibc = the_glibc_dlsym.load(std::memory_order_relaxed);
  if (glibc != nullptr) return glibc;
  // Only glibc's dlsym has a symbol version, so asking for that version skips every interposer's.
  glibc = reinterpret_cast<Dlsym>(dlvsym(RTLD_NEXT, "dlsym", WARMPOOL_FIRST_GLIBC));
  the_glibc_dlsym.store(glibc, std::memory_order_relaxed);
  return glibc;
}

Dlsym next_dlsym() noexcept {
  Dlsym next = the_next_dlsym.load(std::memory_order_relaxed);
  if (next != nullptr) return next;
  next = reinterpret_cast<Dlsym>(glibc_dlsym()(RTLD_NEXT, "dlsym"));
  the_next_dlsym.store(next, std::memory_order_relaxed);
  return next;
}

void* global_scope() noexcept { return dlopen(nullptr, RTLD_LAZY | RTLD_NOLOAD); }

void* RealDriver::symbol(const char* name) const {
  return unhooked(name, next_dlsym()(library, name));
}

bool RealDriver::is(const LoadedObject& object) const { return object.contains(code); }

bool has_found_simulated_driver() noexcept {
  const RealDriver* known = the_driver.load(std::memory_order_acquire);
  return known != nullptr && known->simulated;
}

const RealDriver* find_driver() noexcept {
  const RealDriver* known = the_driver.load(std::memory_order_acquire);
  if (known == nullptr) known = adopt_driver();
  // On every call, so that no thread gets a hook before the mode is chosen.
  if (known != nullptr) choose_mode(*known);
  return known;
}

const RealDriver& real_driver() noexcept { return *the_driver.load(std::memory_order_acquire); }

CUcontext current_context() noexcept {
  CUcontext context = nullptr;
  return real_driver().ctx_get_current(&context) == CUDA_SUCCESS ? context : nullptr;
}

// cuStreamIsCapturing is the quickest call that reports a context's error.
CUresult context_error() noexcept {
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  const CUresult result = real_driver().stream_is_capturing(CU_STREAM_LEGACY, &status);
  return result == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT ? CUDA_SUCCESS : result;
}

bool is_active(CUdevice device) noexcept {
  unsigned flags = 0;
  int active = 0;
  return real_driver().primary_get_state(device, &flags, &active) == CUDA_SUCCESS && active != 0;
}

CUcontext primary_context(CUdevice device) noexcept {
  CUcontext context = nullptr;
  if (!is_active(device) || real_driver().primary_retain(&context, device) != CUDA_SUCCESS) {
    return nullptr;
  }
  real_driver().primary_release(device);
  return context;
}

// Unlike cuPointerGetAttribute, cuPointerGetAttributes does not fail for an address that the driver
// does not know.
bool is_pageable(CUdeviceptr address) noexcept {
  CUpointer_attribute attribute = CU_POINTER_ATTRIBUTE_MEMORY_TYPE;
  unsigned type = 0;
  void* data = &type;
  return real_driver().pointer_get_attributes(1, &attribute, &data, address) == CUDA_SUCCESS &&
         type == 0;
}

CUresult allocate_and_free() noexcept {
  CUdeviceptr block = 0;
  const CUresult result = real_driver().mem_alloc(&block, 1);
  return result == CUDA_SUCCESS ? real_driver().mem_free(block) : result;
}

}  // namespace warmpool::preload
