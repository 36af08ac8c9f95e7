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

// The twins for which stream 0 is the per-thread stream.
WARMPOOL_SIM_API decltype(cuMemsetD8_v2) cuMemsetD8_v2_ptds;
WARMPOOL_SIM_API decltype(cuMemsetD32_v2) cuMemsetD32_v2_ptds;
WARMPOOL_SIM_API decltype(cuMemcpyHtoD_v2) cuMemcpyHtoD_v2_ptds;
WARMPOOL_SIM_API decltype(cuMemcpyDtoH_v2) cuMemcpyDtoH_v2_ptds;
WARMPOOL_SIM_API decltype(cuMemcpyDtoD_v2) cuMemcpyDtoD_v2_ptds;
WARMPOOL_SIM_API decltype(cuMemFreeAsync) cuMemFreeAsync_ptsz;
WARMPOOL_SIM_API decltype(cuMemPrefetchAsync) cuMemPrefetchAsync_ptsz;
WARMPOOL_SIM_API decltype(cuStreamAttachMemAsync) cuStreamAttachMemAsync_ptsz;
WARMPOOL_SIM_API decltype(cuMemsetD8Async) cuMemsetD8Async_ptsz;
WARMPOOL_SIM_API decltype(cuMemsetD32Async) cuMemsetD32Async_ptsz;
WARMPOOL_SIM_API decltype(cuMemcpyHtoDAsync_v2) cuMemcpyHtoDAsync_v2_ptsz;
WARMPOOL_SIM_API decltype(cuMemcpyDtoHAsync_v2) cuMemcpyDtoHAsync_v2_ptsz;
WARMPOOL_SIM_API decltype(cuMemcpyDtoDAsync_v2) cuMemcpyDtoDAsync_v2_ptsz;
WARMPOOL_SIM_API decltype(cuMemcpy) cuMemcpy_ptds;
WARMPOOL_SIM_API decltype(cuMemcpyAsync) cuMemcpyAsync_ptsz;
WARMPOOL_SIM_API decltype(cuLaunchKernel) cuLaunchKernel_ptsz;
WARMPOOL_SIM_API decltype(cuLaunchHostFunc) cuLaunchHostFunc_ptsz;
WARMPOOL_SIM_API decltype(cuStreamGetId) cuStreamGetId_ptsz;
WARMPOOL_SIM_API decltype(cuStreamGetCtx) cuStreamGetCtx_ptsz;
WARMPOOL_SIM_API decltype(cuStreamIsCapturing) cuStreamIsCapturing_ptsz;
WARMPOOL_SIM_API decltype(cuStreamQuery) cuStreamQuery_ptsz;
WARMPOOL_SIM_API decltype(cuStreamSynchronize) cuStreamSynchronize_ptsz;
WARMPOOL_SIM_API decltype(cuStreamWaitEvent) cuStreamWaitEvent_ptsz;
WARMPOOL_SIM_API decltype(cuStreamBeginCapture_v2) cuStreamBeginCapture_v2_ptsz;
WARMPOOL_SIM_API decltype(cuStreamEndCapture) cuStreamEndCapture_ptsz;
WARMPOOL_SIM_API decltype(cuStreamGetCaptureInfo_v2) cuStreamGetCaptureInfo_v2_ptsz;
WARMPOOL_SIM_API decltype(cuEventRecord) cuEventRecord_ptsz;
WARMPOOL_SIM_API decltype(cuGraphLaunch) cuGraphLaunch_ptsz;
#if CUDA_VERSION >= 12030
WARMPOOL_SIM_API decltype(cuStreamGetCaptureInfo_v3) cuStreamGetCaptureInfo_v3_ptsz;
#endif
