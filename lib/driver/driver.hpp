// The table of driver calls. It is filled at run time, so the library loads without a driver and
// serves every driver from CUDA 12.0 on.
#pragma once

#include <cuda.h>
#include <cudaTypedefs.h>

#include <atomic>
#include <optional>
#include <string>

#include "base/process/phase.hpp"

// Member, name in the driver, and the version of its signature.
#define WARMPOOL_DRIVER_CALLS(X)                                     \
  X(stream_is_capturing, cuStreamIsCapturing, 10000)                 \
  X(stream_get_id, cuStreamGetId, 12000)                             \
  X(ctx_get_id, cuCtxGetId, 12000)                                   \
  X(ctx_get_current, cuCtxGetCurrent, 4000)                          \
  X(ctx_get_device, cuCtxGetDevice, 2000)                            \
  X(ctx_push, cuCtxPushCurrent, 4000)                                \
  X(ctx_pop, cuCtxPopCurrent, 4000)                                  \
  X(init, cuInit, 2000)                                              \
  X(get_error_name, cuGetErrorName, 6000)                            \
  X(get_error_string, cuGetErrorString, 6000)                        \
  X(device_get_count, cuDeviceGetCount, 2000)                        \
  X(device_get, cuDeviceGet, 2000)                                   \
  X(device_get_name, cuDeviceGetName, 2000)                          \
  X(device_total_mem, cuDeviceTotalMem, 3020)                        \
  X(device_get_attribute, cuDeviceGetAttribute, 2000)                \
  X(primary_retain, cuDevicePrimaryCtxRetain, 7000)                  \
  X(primary_release, cuDevicePrimaryCtxRelease, 11000)               \
  X(primary_get_state, cuDevicePrimaryCtxGetState, 7000)             \
  X(exchange_capture_mode, cuThreadExchangeStreamCaptureMode, 10010) \
  X(mem_get_info, cuMemGetInfo, 3020)                                \
  X(mem_alloc, cuMemAlloc, 3020)                                     \
  X(mem_free, cuMemFree, 3020)                                       \
  X(mem_get_granularity, cuMemGetAllocationGranularity, 10020)       \
  X(address_reserve, cuMemAddressReserve, 10020)                     \
  X(address_free, cuMemAddressFree, 10020)                           \
  X(mem_create, cuMemCreate, 10020)                                  \
  X(mem_release, cuMemRelease, 10020)                                \
  X(mem_map, cuMemMap, 10020)                                        \
  X(mem_unmap, cuMemUnmap, 10020)                                    \
  X(mem_set_access, cuMemSetAccess, 10020)                           \
  X(mem_export, cuMemExportToShareableHandle, 10020)                 \
  X(mem_import, cuMemImportFromShareableHandle, 10020)               \
  X(ipc_get_handle, cuIpcGetMemHandle, 4010)                         \
  X(ipc_open_handle, cuIpcOpenMemHandle, 11000)                      \
  X(ipc_close_handle, cuIpcCloseMemHandle, 4010)                     \
  X(device_get_uuid, cuDeviceGetUuid, 11040)                         \
  X(memset_d32_async, cuMemsetD32Async, 3020)                        \
  X(memcpy_to_device_async, cuMemcpyHtoDAsync, 3020)                 \
  X(memcpy_to_host_async, cuMemcpyDtoHAsync, 3020)                   \
  X(memcpy_2d_async, cuMemcpy2DAsync, 3020)                          \
  X(mem_get_address_range, cuMemGetAddressRange, 3020)               \
  X(stream_create, cuStreamCreate, 2000)                             \
  X(stream_destroy, cuStreamDestroy, 4000)                           \
  X(stream_get_ctx, cuStreamGetCtx, 9020)                            \
  X(stream_query, cuStreamQuery, 2000)                               \
  X(stream_synchronize, cuStreamSynchronize, 2000)                   \
  X(stream_wait_event, cuStreamWaitEvent, 3020)                      \
  X(event_create, cuEventCreate, 2000)                               \
  X(event_destroy, cuEventDestroy, 4000)                             \
  X(event_record, cuEventRecord, 2000)                               \
  X(event_query, cuEventQuery, 2000)                                 \
  X(stream_get_capture_info, cuStreamGetCaptureInfo, 11030)          \
  X(node_get_dependencies, cuGraphNodeGetDependencies, 10000)        \
  X(user_object_create, cuUserObjectCreate, 11030)                   \
  X(user_object_release, cuUserObjectRelease, 11030)                 \
  X(graph_retain_user_object, cuGraphRetainUserObject, 11030)        \
  X(ctx_enable_peer_access, cuCtxEnablePeerAccess, 4000)             \
  X(device_can_access_peer, cuDeviceCanAccessPeer, 4000)             \
  X(device_default_pool, cuDeviceGetDefaultMemPool, 11020)           \
  X(device_current_pool, cuDeviceGetMemPool, 11020)                  \
  X(pool_get_attribute, cuMemPoolGetAttribute, 11020)                \
  X(pool_set_attribute, cuMemPoolSetAttribute, 11020)                \
  X(pool_trim, cuMemPoolTrimTo, 11020)                               \
  X(graph_memory_attribute, cuDeviceGetGraphMemAttribute, 11040)     \
  X(graph_memory_trim, cuDeviceGraphMemTrim, 11040)                  \
  X(graph_upload, cuGraphUpload, 11010)                              \
  X(mem_free_async, cuMemFreeAsync, 11020)                           \
  X(memset_d8_async, cuMemsetD8Async, 3020)                          \
  X(host_alloc, cuMemHostAlloc, 2020)                                \
  X(host_free, cuMemFreeHost, 2000)                                  \
  X(host_register, cuMemHostRegister, 6050)                          \
  X(host_unregister, cuMemHostUnregister, 4000)                      \
  X(pointer_get_attributes, cuPointerGetAttributes, 7000)            \
  X(launch_host_function, cuLaunchHostFunc, 10000)                   \
  X(mem_alloc_managed, cuMemAllocManaged, 6000)                      \
  X(mem_advise, cuMemAdvise, 8000)                                   \
  X(mem_prefetch_async, cuMemPrefetchAsync, 8000)                    \
  X(stream_attach_mem, cuStreamAttachMemAsync, 6000)                 \
  X(ctx_synchronize, cuCtxSynchronize, 2000)                         \
  X(event_synchronize, cuEventSynchronize, 2000)

namespace warmpool::driver {

struct Api {
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define WARMPOOL_DECLARE(member, name, version) PFN_##name##_v##version member;
  WARMPOOL_DRIVER_CALLS(WARMPOOL_DECLARE)
#undef WARMPOOL_DECLARE
  // Null before CUDA 12.5. It breaks every capture under way.
  CUresult (*ctx_record_event)(CUcontext context, CUevent event) = nullptr;
};

struct Info {
  std::string path;
  int version = 0;  // 13000 is CUDA 13.0.
  int devices = 0;
  bool simulated = false;
};

// Stored with release, and loaded by `api` with acquire.
extern std::atomic<const Api*> current_api;

// Before `load`, at exit and in a forked child this is a table whose calls fail without reaching
// the driver, so the fast path needs no check of its own.
inline const Api& api() noexcept { return *current_api.load(std::memory_order_acquire); }

// Loads and initialises the driver, once. `choice` is the `driver` setting: empty takes the loaded
// driver, or else WARMPOOL_DRIVER, or else the real one. Throws Error.
const Info& load(const std::string& choice = {});

// The loaded driver, or null.
const Info* loaded() noexcept;

// The current device, if the program has one. Neither loads nor initialises the driver.
std::optional<int> peek_current_device(const std::string& choice);

// Whether a kernel has faulted, which ends all work in its context.
bool is_kernel_fault(CUresult result) noexcept;

// "CUDA_ERROR_X (what it means)"
std::string describe(CUresult result);

// Throws OutOfMemory or Error. `action` completes "cannot ...".
[[noreturn]] void throw_failure(CUresult result, const char* action);

inline void check(CUresult result, const char* action) {
  if (result != CUDA_SUCCESS) [[unlikely]] {
    throw_failure(result, action);
  }
}

}  // namespace warmpool::driver
