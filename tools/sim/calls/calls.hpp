// What every driver call passes through: counts, hooks, injected failures and error codes.
#pragma once

#include <cuda.h>

#include <cstddef>
#include <iterator>
#include <new>
#include <stdexcept>
#include <string_view>
#include <type_traits>

namespace warmpool::sim {

inline constexpr std::string_view kCallNames[] = {
    // These work before cuInit.
    "cuInit", "cuDriverGetVersion", "cuGetErrorName", "cuGetErrorString", "cuGetProcAddress",
    // Devices and contexts.
    "cuDeviceGetCount", "cuDeviceGet", "cuDeviceGetName", "cuDeviceTotalMem",
    "cuDeviceGetAttribute", "cuDeviceGetUuid", "cuDeviceCanAccessPeer", "cuDevicePrimaryCtxRetain",
    "cuDevicePrimaryCtxRelease", "cuDevicePrimaryCtxReset", "cuDevicePrimaryCtxGetState",
    "cuCtxCreate", "cuCtxDestroy", "cuCtxGetCurrent", "cuCtxSetCurrent", "cuCtxPushCurrent",
    "cuCtxPopCurrent", "cuCtxGetDevice", "cuCtxGetId", "cuCtxSynchronize", "cuCtxRecordEvent",
    "cuCtxEnablePeerAccess", "cuCtxDisablePeerAccess",
    // Memory.
    "cuMemGetInfo", "cuMemAlloc", "cuMemFree", "cuMemFreeAsync", "cuMemGetAddressRange",
    "cuMemGetAllocationGranularity", "cuMemAddressReserve", "cuMemAddressFree", "cuMemCreate",
    "cuMemRelease", "cuMemMap", "cuMemUnmap", "cuMemSetAccess", "cuMemsetD8", "cuMemsetD32",
    "cuMemsetD8Async", "cuMemsetD32Async", "cuMemcpy2D", "cuMemcpy2DUnaligned", "cuMemcpy2DAsync",
    "cuMemcpy3D", "cuMemcpy3DAsync", "cuMemcpyHtoD", "cuMemcpyDtoH", "cuMemcpyDtoD",
    "cuMemcpyHtoDAsync", "cuMemcpyDtoHAsync", "cuMemcpyDtoDAsync",
    // Pinned host memory.
    "cuMemHostAlloc", "cuMemAllocHost", "cuMemFreeHost", "cuMemHostRegister", "cuMemHostUnregister",
    "cuMemHostGetFlags", "cuMemHostGetDevicePointer", "cuPointerGetAttribute",
    "cuPointerGetAttributes", "cuPointerSetAttribute",
    // Managed memory.
    "cuMemAllocManaged", "cuMemAdvise", "cuMemPrefetchAsync", "cuMemRangeGetAttribute",
    "cuMemRangeGetAttributes", "cuStreamAttachMemAsync",
    // What only the preload's clients call.
    "cuMemAllocPitch", "cuMemcpy", "cuMemcpyAsync", "cuModuleLoadData", "cuModuleGetFunction",
    "cuLaunchKernel", "cuArrayCreate", "cuArray3DCreate", "cuMipmappedArrayCreate",
    "cuMemRetainAllocationHandle",
    // Stream-ordered pools, and the memory of graphs.
    "cuMemAllocAsync", "cuMemAllocFromPoolAsync", "cuDeviceGetDefaultMemPool", "cuDeviceGetMemPool",
    "cuMemPoolCreate", "cuMemPoolDestroy", "cuMemPoolGetAttribute", "cuMemPoolSetAttribute",
    "cuMemPoolTrimTo", "cuDeviceGetGraphMemAttribute", "cuDeviceGraphMemTrim", "cuGraphUpload",
    // Sharing between processes.
    "cuMemExportToShareableHandle", "cuMemImportFromShareableHandle", "cuIpcGetMemHandle",
    "cuIpcOpenMemHandle", "cuIpcCloseMemHandle",
    // Streams and events.
    "cuStreamCreate", "cuStreamDestroy", "cuStreamGetId", "cuStreamGetCtx", "cuStreamIsCapturing",
    "cuStreamQuery", "cuStreamSynchronize", "cuStreamWaitEvent", "cuEventCreate", "cuEventDestroy",
    "cuEventRecord", "cuEventQuery", "cuEventSynchronize", "cuLaunchHostFunc",
    // Graphs.
    "cuStreamBeginCapture", "cuStreamEndCapture", "cuStreamGetCaptureInfo",
    "cuThreadExchangeStreamCaptureMode", "cuGraphInstantiate", "cuGraphLaunch", "cuGraphDestroy",
    "cuGraphExecDestroy", "cuGraphNodeGetDependencies", "cuUserObjectCreate", "cuUserObjectRetain",
    "cuUserObjectRelease", "cuGraphRetainUserObject"};

constexpr std::size_t call_index(std::string_view name) {
  for (std::size_t index = 0; index < std::size(kCallNames); ++index) {
    if (kCallNames[index] == name) return index;
  }
  throw std::invalid_argument("the simulated driver has no call of this name");
}

// A call's name, looked up while compiling.
struct Call {
  // NOLINTNEXTLINE(google-explicit-constructor): written as a literal at each call.
  consteval Call(const char* name) : index(call_index(name)) {}
  std::size_t index;
};

// Ends a call early. It never leaves the library.
struct Failure {
  CUresult error;
};

inline void require(bool condition, CUresult error = CUDA_ERROR_INVALID_VALUE) {
  if (!condition) throw Failure{error};
}

template <class Value>
Value& required(Value* argument) {
  if (argument == nullptr) throw Failure{CUDA_ERROR_INVALID_VALUE};
  return *argument;
}

// Reports that the running call was given something that does not exist, and ends it.
[[noreturn]] void reject(std::string_view what, const void* handle, CUresult error);

// Returns the error with which the call must end before it does anything, if any.
CUresult enter(Call call);

void set_initialized();
bool is_initialized();
void forget_calls();

// The name under which this thread's violations are reported.
void set_running_call(std::string_view name);
std::string_view running_call();

// While this is set, the thread's calls are violations.
void set_in_callback(bool value);

// `body` may return a result, or nothing for success.
template <class Body>
CUresult result_of(Body body) {
  try {
    if constexpr (std::is_void_v<decltype(body())>) {
      body();
      return CUDA_SUCCESS;
    } else {
      return body();
    }
  } catch (const Failure& failure) {
    return failure.error;
  } catch (const std::bad_alloc&) {
    return CUDA_ERROR_OUT_OF_MEMORY;
  }
}

template <class Body>
CUresult lock_free_call(Call call, Body body) {
  const CUresult refusal = enter(call);
  return refusal != CUDA_SUCCESS ? refusal : result_of(body);
}

}  // namespace warmpool::sim
