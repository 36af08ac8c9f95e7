// What each hook does in a mode other than `off`. hook_list.hpp says which hook has which.
#pragma once

#include <cstddef>

#include "preload/handlers/unpooled.hpp"
#include "preload/hook/real.hpp"
#include "preload/hook/signatures.hpp"
#include "preload/managed_hints.hpp"
#include "preload/report/start_up.hpp"

namespace warmpool::preload {

// look_ups.cpp
CUresult get_proc_address(Real<PFN_cuGetProcAddress_v11030> real, const char* name, void** function,
                          int version, cuuint64_t flags);
CUresult get_proc_address(Real<PFN_cuGetProcAddress_v12000> real, const char* name, void** function,
                          int version, cuuint64_t flags, CUdriverProcAddressQueryResult* status);

// memory.cpp
CUresult allocate_device(Real<PFN_cuMemAlloc_v3020> real, CUdeviceptr* address, std::size_t bytes);
CUresult allocate_pitched(Real<PFN_cuMemAllocPitch_v3020> real, CUdeviceptr* address,
                          std::size_t* pitch, std::size_t width_bytes, std::size_t height,
                          unsigned element_bytes);
CUresult allocate_pinned(Real<PFN_cuMemAllocHost_v3020> real, void** pointer, std::size_t bytes);
CUresult allocate_pinned(Real<PFN_cuMemHostAlloc_v2020> real, void** pointer, std::size_t bytes,
                         unsigned flags);
CUresult allocate_managed(Real<PFN_cuMemAllocManaged_v6000> real, CUdeviceptr* address,
                          std::size_t bytes, unsigned flags);
CUresult free_device(Real<PFN_cuMemFree_v3020> real, CUdeviceptr address);
CUresult free_device_async(Real<PFN_cuMemFreeAsync_v11020> real, CUdeviceptr address,
                           CUstream stream);
CUresult free_pinned(Real<PFN_cuMemFreeHost_v2000> real, void* pointer);

// queries.cpp
CUresult register_memory(Real<PFN_cuMemHostRegister_v6050> real, void* pointer, std::size_t bytes,
                         unsigned flags);
CUresult unregister(Real<PFN_cuMemHostUnregister_v4000> real, void* pointer);
CUresult get_info(Real<PFN_cuMemGetInfo_v3020> real, std::size_t* free_bytes,
                  std::size_t* total_bytes);
CUresult get_range(Real<PFN_cuMemGetAddressRange_v3020> real, CUdeviceptr* begin,
                   std::size_t* bytes, CUdeviceptr address);
CUresult get_attribute(Real<PFN_cuPointerGetAttribute_v4000> real, void* data,
                       CUpointer_attribute attribute, CUdeviceptr address);
CUresult get_attributes(Real<PFN_cuPointerGetAttributes_v7000> real, unsigned count,
                        CUpointer_attribute* attributes, void** data, CUdeviceptr address);
CUresult get_pinned_flags(Real<PFN_cuMemHostGetFlags_v2030> real, unsigned* flags, void* pointer);
CUresult attach_managed(Real<PFN_cuStreamAttachMemAsync_v6000> real, CUstream stream,
                        CUdeviceptr address, std::size_t bytes, unsigned flags);
CUresult export_block(Real<PFN_cuIpcGetMemHandle_v4010> real, CUipcMemHandle* handle,
                      CUdeviceptr address);
CUresult export_range(Real<PFN_cuMemGetHandleForAddressRange_v11070> real, void* handle,
                      CUdeviceptr address, std::size_t bytes, CUmemRangeHandleType type,
                      unsigned long long flags);
CUresult set_attribute(Real<PFN_cuPointerSetAttribute_v6000> real, const void* value,
                       CUpointer_attribute attribute, CUdeviceptr address);

template <typename Function, typename... Arguments>
CUresult advise(Real<Function> real, Arguments... arguments) {
  managed_hints::were_given = true;
  return real.call(arguments...);
}

// contexts.cpp
CUresult destroy_context(Real<PFN_cuCtxDestroy_v4000> real, CUcontext context);
CUresult retain_primary(Real<PFN_cuDevicePrimaryCtxRetain_v7000> real, CUcontext* context,
                        CUdevice device);
CUresult detach_context(Real<PFN_cuCtxDetach_v2000> real, CUcontext context);
CUresult enable_peer_access(Real<PFN_cuCtxEnablePeerAccess_v4000> real, CUcontext owner,
                            unsigned flags);
CUresult release_primary(Real<PFN_cuDevicePrimaryCtxRelease_v11000> real, CUdevice device);
CUresult reset_primary(Real<PFN_cuDevicePrimaryCtxReset_v11000> real, CUdevice device);

template <typename Function, typename... Rest>
CUresult create_context(Real<Function> real, CUcontext* context, Rest... rest) {
  const CUresult result = start_up::time_context([&] { return retry(real, context, rest...); });
  if (result == CUDA_SUCCESS && serving()) service::after_context_create(*context);
  return result;
}

// captures.cpp
CUresult begin_capture(Real<PFN_cuStreamBeginCapture_v10000> real, CUstream stream);
CUresult begin_capture(Real<PFN_cuStreamBeginCapture_v10010> real, CUstream stream,
                       CUstreamCaptureMode mode);
CUresult begin_capture(Real<PFN_cuStreamBeginCaptureToGraph_v12030> real, CUstream stream,
                       CUgraph graph, const CUgraphNode* nodes, const void* edges,
                       std::size_t count, CUstreamCaptureMode mode);
CUresult begin_capture(Real<PFN_cuStreamBeginRecaptureToGraph_v13030> real, CUstream stream,
                       CUstreamCaptureMode mode, CUgraph graph, void* callback, void* data);
CUresult begin_graphics_capture(Real<PFN_cuStreamBeginCaptureToCig_v13010> real, CUstream stream,
                                void* parameters);
CUresult end_graphics_capture(Real<PFN_cuStreamEndCaptureToCig_v13010> real, CUstream stream);
CUresult end_capture(Real<PFN_cuStreamEndCapture_v10000> real, CUstream stream, CUgraph* graph);
CUresult destroy_stream(Real<PFN_cuStreamDestroy_v4000> real, CUstream stream);

// copies.cpp
CUresult copy(Real<PFN_cuMemcpy_v4000> real, CUdeviceptr target, CUdeviceptr source,
              std::size_t bytes);
CUresult copy(Real<PFN_cuMemcpyHtoD_v3020> real, CUdeviceptr target, const void* source,
              std::size_t bytes);
CUresult copy(Real<PFN_cuMemcpyDtoH_v3020> real, void* target, CUdeviceptr source,
              std::size_t bytes);
CUresult copy(Real<PFN_cuMemcpy2D_v3020> real, const CUDA_MEMCPY2D* description);
CUresult copy(Real<PFN_cuMemcpy3D_v3020> real, const CUDA_MEMCPY3D* description);
CUresult copy(Real<PFN_cuMemcpy2DAsync_v3020> real, const CUDA_MEMCPY2D* description,
              CUstream stream);
CUresult copy(Real<PFN_cuMemcpy3DAsync_v3020> real, const CUDA_MEMCPY3D* description,
              CUstream stream);
CUresult copy(Real<PFN_cuMemcpyAsync_v4000> real, CUdeviceptr target, CUdeviceptr source,
              std::size_t bytes, CUstream stream);
CUresult copy(Real<PFN_cuMemcpyHtoDAsync_v3020> real, CUdeviceptr target, const void* source,
              std::size_t bytes, CUstream stream);
CUresult copy(Real<PFN_cuMemcpyDtoHAsync_v3020> real, void* target, CUdeviceptr source,
              std::size_t bytes, CUstream stream);

}  // namespace warmpool::preload
