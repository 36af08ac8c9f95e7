// The driver that the program has loaded, as it would be without the hooks.
#pragma once

#include <cuda.h>
#include <cudaTypedefs.h>

namespace warmpool::preload {

using Dlsym = void* (*)(void* handle, const char* name);

class LoadedObject;

Dlsym glibc_dlsym() noexcept;
// The dlsym that comes after ours: another interposer's, or glibc's.
Dlsym next_dlsym() noexcept;

// A handle that searches as the program's RTLD_DEFAULT does. The preload is linked with -Bsymbolic,
// so its own RTLD_DEFAULT would search the preload first.
void* global_scope() noexcept;

struct RealDriver {
  void* library = nullptr;
  int version = 0;  // Zero for the toolkit's link-time stub.
  bool simulated = false;
  const void* code = nullptr;    // Some address inside the library.
  const char* bypass = nullptr;  // Why the hooks cannot see all of its calls, if that is so.

  // What the hooks call for themselves. None is null from CUDA 12.0 on.
  PFN_cuCtxGetCurrent_v4000 ctx_get_current = nullptr;
  PFN_cuCtxSynchronize_v2000 ctx_synchronize = nullptr;
  PFN_cuCtxGetDevice_v2000 ctx_get_device = nullptr;
  PFN_cuDeviceGetAttribute_v2000 device_get_attribute = nullptr;
  PFN_cuDeviceGetName_v2000 device_get_name = nullptr;
  PFN_cuDeviceTotalMem_v3020 device_total_mem = nullptr;
  PFN_cuStreamGetId_v12000 stream_get_id = nullptr;
  PFN_cuMemAlloc_v3020 mem_alloc = nullptr;
  PFN_cuMemFree_v3020 mem_free = nullptr;
  PFN_cuPointerGetAttributes_v7000 pointer_get_attributes = nullptr;
  PFN_cuStreamGetCtx_v9020 stream_get_ctx = nullptr;
  PFN_cuStreamIsCapturing_v10000 stream_is_capturing = nullptr;
  PFN_cuThreadExchangeStreamCaptureMode_v10010 exchange_capture_mode = nullptr;
  PFN_cuDevicePrimaryCtxGetState_v7000 primary_get_state = nullptr;
  PFN_cuDevicePrimaryCtxRetain_v7000 primary_retain = nullptr;
  PFN_cuDevicePrimaryCtxRelease_v11000 primary_release = nullptr;

  [[nodiscard]] void* symbol(const char* name) const;
  [[nodiscard]] bool is(const LoadedObject& object) const;
};

// Null until the program has loaded a driver; it never loads one. The first success chooses the
// mode, and keeps that driver loaded for good.
const RealDriver* find_driver() noexcept;
bool has_found_simulated_driver() noexcept;

// The functions below may be called only in a mode other than `off`.
const RealDriver& real_driver() noexcept;

CUcontext current_context() noexcept;
// The error with which every call in the current context fails, as after a kernel's fault, or
// success if there is none.
CUresult context_error() noexcept;
bool is_active(CUdevice device) noexcept;
// Null if the primary context is inactive, since retaining it would create it.
CUcontext primary_context(CUdevice device) noexcept;
bool is_pageable(CUdeviceptr address) noexcept;
// Allocates and frees one byte. That waits, and fails, as the free of any block of the current
// context would.
CUresult allocate_and_free() noexcept;

}  // namespace warmpool::preload
