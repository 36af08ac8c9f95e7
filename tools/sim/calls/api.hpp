// The exported symbols that cuda.h hides, renames, or declares only in some versions.
#pragma once

#include <cuda.h>

#include <cstddef>

// Here each name means the symbol that is spelt the same.
#undef cuDeviceGetUuid
#undef cuDevicePrimaryCtxRelease
#undef cuDevicePrimaryCtxReset
#undef cuGetProcAddress
#undef cuGraphNodeGetDependencies
#undef cuMemAdvise
#undef cuMemPrefetchAsync

#define WARMPOOL_SIM_API extern "C" __attribute__((visibility("default")))

WARMPOOL_SIM_API CUresult cuGetProcAddress(const char* name, void** function, int version,
                                           cuuint64_t flags);
WARMPOOL_SIM_API CUresult cuDeviceGetUuid(CUuuid* uuid, CUdevice device);
WARMPOOL_SIM_API CUresult cuDevicePrimaryCtxRelease(CUdevice device);
WARMPOOL_SIM_API CUresult cuDevicePrimaryCtxReset(CUdevice device);
WARMPOOL_SIM_API CUresult cuCtxCreate_v2(CUcontext* handle, unsigned flags, CUdevice device);
WARMPOOL_SIM_API CUresult cuCtxCreate_v3(CUcontext* handle, CUexecAffinityParam* affinities,
                                         int count, unsigned flags, CUdevice device);
WARMPOOL_SIM_API CUresult cuCtxGetDevice_v2(CUdevice* device, CUcontext handle);
WARMPOOL_SIM_API CUresult cuCtxSynchronize_v2(CUcontext handle);
WARMPOOL_SIM_API CUresult cuCtxRecordEvent(CUcontext handle, CUevent event);
WARMPOOL_SIM_API CUresult cuStreamGetCaptureInfo_v2(CUstream handle, CUstreamCaptureStatus* status,
                                                    cuuint64_t* id, CUgraph* graph,
                                                    const CUgraphNode** nodes, std::size_t* count);
WARMPOOL_SIM_API CUresult cuGraphNodeGetDependencies(CUgraphNode handle, CUgraphNode* nodes,
                                                     std::size_t* count);
WARMPOOL_SIM_API CUresult cuGraphInstantiate_v2(CUgraphExec* handle, CUgraph graph,
                                                CUgraphNode* failed_node, char* log,
                                                std::size_t log_bytes);
WARMPOOL_SIM_API CUresult cuMemAdvise(CUdeviceptr address, std::size_t bytes, CUmem_advise advice,
                                      CUdevice device);
WARMPOOL_SIM_API CUresult cuMemPrefetchAsync(CUdeviceptr address, std::size_t bytes,
                                             CUdevice device, CUstream handle);

// A _ptds twin runs on the per-thread stream, where its original runs on the legacy stream.
WARMPOOL_SIM_API decltype(cuMemsetD8_v2) cuMemsetD8_v2_ptds;
WARMPOOL_SIM_API decltype(cuMemsetD32_v2) cuMemsetD32_v2_ptds;
WARMPOOL_SIM_API decltype(cuMemcpyHtoD_v2) cuMemcpyHtoD_v2_ptds;
WARMPOOL_SIM_API decltype(cuMemcpyDtoH_v2) cuMemcpyDtoH_v2_ptds;
WARMPOOL_SIM_API decltype(cuMemcpyDtoD_v2) cuMemcpyDtoD_v2_ptds;
WARMPOOL_SIM_API decltype(cuMemcpy) cuMemcpy_ptds;
WARMPOOL_SIM_API decltype(cuMemcpy2D_v2) cuMemcpy2D_v2_ptds;
WARMPOOL_SIM_API decltype(cuMemcpy2DUnaligned_v2) cuMemcpy2DUnaligned_v2_ptds;
WARMPOOL_SIM_API decltype(cuMemcpy3D_v2) cuMemcpy3D_v2_ptds;

// The calls that have a _ptsz twin, for which stream 0 is the per-thread stream. A row gives the
// call and its number of parameters.
#define WARMPOOL_SIM_STREAM_CALLS(X) \
  X(cuEventRecord, 2)                \
  X(cuGraphLaunch, 2)                \
  X(cuGraphUpload, 2)                \
  X(cuLaunchHostFunc, 3)             \
  X(cuLaunchKernel, 11)              \
  X(cuMemAllocAsync, 3)              \
  X(cuMemAllocFromPoolAsync, 4)      \
  X(cuMemFreeAsync, 2)               \
  X(cuMemPrefetchAsync, 4)           \
  X(cuMemcpy2DAsync_v2, 2)           \
  X(cuMemcpy3DAsync_v2, 2)           \
  X(cuMemcpyAsync, 4)                \
  X(cuMemcpyDtoDAsync_v2, 4)         \
  X(cuMemcpyDtoHAsync_v2, 4)         \
  X(cuMemcpyHtoDAsync_v2, 4)         \
  X(cuMemsetD32Async, 4)             \
  X(cuMemsetD8Async, 4)              \
  X(cuStreamAttachMemAsync, 4)       \
  X(cuStreamBeginCapture_v2, 2)      \
  X(cuStreamEndCapture, 2)           \
  X(cuStreamGetCaptureInfo_v2, 6)    \
  X(cuStreamGetCtx, 2)               \
  X(cuStreamGetId, 2)                \
  X(cuStreamIsCapturing, 2)          \
  X(cuStreamQuery, 1)                \
  X(cuStreamSynchronize, 1)          \
  X(cuStreamWaitEvent, 3)            \
  WARMPOOL_SIM_NEWER_STREAM_CALLS(X)

#if CUDA_VERSION >= 12030
#define WARMPOOL_SIM_NEWER_STREAM_CALLS(X) X(cuStreamGetCaptureInfo_v3, 7)
#else
#define WARMPOOL_SIM_NEWER_STREAM_CALLS(X)
#endif

#define WARMPOOL_SIM_DECLARE_TWIN(call, count) WARMPOOL_SIM_API decltype(call) call##_ptsz;
WARMPOOL_SIM_STREAM_CALLS(WARMPOOL_SIM_DECLARE_TWIN)
#undef WARMPOOL_SIM_DECLARE_TWIN
