// cuGetProcAddress: which symbol a name means for each version of CUDA.
#include <algorithm>
#include <vector>

#include "sim/machine/state.hpp"

namespace warmpool::sim {
namespace {

struct Entry {
  std::string_view name;
  int since = 0;
  void* legacy = nullptr;  // Null for a signature that is not simulated: an older one would crash.
  void* per_thread = nullptr;
};

template <class Function>
Entry entry(std::string_view name, int since, Function* legacy, Function* per_thread = nullptr) {
  return {name, since, reinterpret_cast<void*>(legacy),
          reinterpret_cast<void*>(per_thread != nullptr ? per_thread : legacy)};
}

// The versions of one name are in rising order.
std::vector<Entry> list_entries() {
  return {
    entry("cuInit", 2000, cuInit), entry("cuDriverGetVersion", 2020, cuDriverGetVersion),
        entry("cuGetErrorName", 6000, cuGetErrorName),
        entry("cuGetErrorString", 6000, cuGetErrorString),
        entry("cuGetProcAddress", 11030, cuGetProcAddress),
        entry("cuGetProcAddress", 12000, cuGetProcAddress_v2),
        entry("cuDeviceGetCount", 2000, cuDeviceGetCount), entry("cuDeviceGet", 2000, cuDeviceGet),
        entry("cuDeviceGetName", 2000, cuDeviceGetName),
        entry("cuDeviceTotalMem", 3020, cuDeviceTotalMem_v2),
        entry("cuDeviceGetAttribute", 2000, cuDeviceGetAttribute),
        entry("cuDeviceGetUuid", 9020, cuDeviceGetUuid),
        entry("cuDeviceGetUuid", 11040, cuDeviceGetUuid_v2),
        entry("cuDeviceCanAccessPeer", 4000, cuDeviceCanAccessPeer),
        entry("cuDevicePrimaryCtxRetain", 7000, cuDevicePrimaryCtxRetain),
        entry("cuDevicePrimaryCtxRelease", 7000, cuDevicePrimaryCtxRelease),
        entry("cuDevicePrimaryCtxRelease", 11000, cuDevicePrimaryCtxRelease_v2),
        entry("cuDevicePrimaryCtxReset", 7000, cuDevicePrimaryCtxReset),
        entry("cuDevicePrimaryCtxReset", 11000, cuDevicePrimaryCtxReset_v2),
        entry("cuDevicePrimaryCtxGetState", 7000, cuDevicePrimaryCtxGetState),
        entry("cuCtxCreate", 3020, cuCtxCreate_v2), entry("cuCtxCreate", 11040, cuCtxCreate_v3),
        entry("cuCtxDestroy", 4000, cuCtxDestroy_v2),
        entry("cuCtxGetCurrent", 4000, cuCtxGetCurrent),
        entry("cuCtxSetCurrent", 4000, cuCtxSetCurrent),
        entry("cuCtxPushCurrent", 4000, cuCtxPushCurrent_v2),
        entry("cuCtxPopCurrent", 4000, cuCtxPopCurrent_v2),
        entry("cuCtxGetDevice", 2000, cuCtxGetDevice),
        entry("cuCtxGetDevice", 13000, cuCtxGetDevice_v2), entry("cuCtxGetId", 12000, cuCtxGetId),
        entry("cuCtxSynchronize", 2000, cuCtxSynchronize),
        entry("cuCtxSynchronize", 13000, cuCtxSynchronize_v2),
        entry("cuCtxRecordEvent", 12050, cuCtxRecordEvent),
        entry("cuCtxEnablePeerAccess", 4000, cuCtxEnablePeerAccess),
        entry("cuCtxDisablePeerAccess", 4000, cuCtxDisablePeerAccess),
        entry("cuMemGetInfo", 3020, cuMemGetInfo_v2), entry("cuMemAlloc", 3020, cuMemAlloc_v2),
        entry("cuMemFree", 3020, cuMemFree_v2),
        entry("cuMemFreeAsync", 11020, cuMemFreeAsync, cuMemFreeAsync_ptsz),
        entry("cuMemAllocAsync", 11020, cuMemAllocAsync, cuMemAllocAsync_ptsz),
        entry("cuMemAllocFromPoolAsync", 11020, cuMemAllocFromPoolAsync,
              cuMemAllocFromPoolAsync_ptsz),
        entry("cuGraphUpload", 11010, cuGraphUpload, cuGraphUpload_ptsz),
        entry("cuDeviceGetDefaultMemPool", 11020, cuDeviceGetDefaultMemPool),
        entry("cuDeviceGetMemPool", 11020, cuDeviceGetMemPool),
        entry("cuMemPoolCreate", 11020, cuMemPoolCreate),
        entry("cuMemPoolDestroy", 11020, cuMemPoolDestroy),
        entry("cuMemPoolGetAttribute", 11020, cuMemPoolGetAttribute),
        entry("cuMemPoolSetAttribute", 11020, cuMemPoolSetAttribute),
        entry("cuMemPoolTrimTo", 11020, cuMemPoolTrimTo),
        entry("cuDeviceGetGraphMemAttribute", 11040, cuDeviceGetGraphMemAttribute),
        entry("cuDeviceGraphMemTrim", 11040, cuDeviceGraphMemTrim),
        entry("cuMemRetainAllocationHandle", 11000, cuMemRetainAllocationHandle),
        entry("cuArrayCreate", 3020, cuArrayCreate_v2),
        entry("cuArray3DCreate", 3020, cuArray3DCreate_v2),
        entry("cuArrayDestroy", 2000, cuArrayDestroy),
        entry("cuMipmappedArrayCreate", 5000, cuMipmappedArrayCreate),
        entry("cuMipmappedArrayDestroy", 5000, cuMipmappedArrayDestroy),
        entry("cuMemGetAddressRange", 3020, cuMemGetAddressRange_v2),
        entry("cuMemGetAllocationGranularity", 10020, cuMemGetAllocationGranularity),
        entry("cuMemAddressReserve", 10020, cuMemAddressReserve),
        entry("cuMemAddressFree", 10020, cuMemAddressFree),
        entry("cuMemCreate", 10020, cuMemCreate), entry("cuMemRelease", 10020, cuMemRelease),
        entry("cuMemMap", 10020, cuMemMap), entry("cuMemUnmap", 10020, cuMemUnmap),
        entry("cuMemSetAccess", 10020, cuMemSetAccess),
        entry("cuMemExportToShareableHandle", 10020, cuMemExportToShareableHandle),
        entry("cuMemImportFromShareableHandle", 10020, cuMemImportFromShareableHandle),
        entry("cuIpcGetMemHandle", 4010, cuIpcGetMemHandle),
        entry("cuIpcOpenMemHandle", 11000, cuIpcOpenMemHandle_v2),
        entry("cuIpcCloseMemHandle", 4010, cuIpcCloseMemHandle),
        entry("cuMemHostAlloc", 2020, cuMemHostAlloc),
        entry("cuMemAllocHost", 3020, cuMemAllocHost_v2),
        entry("cuMemFreeHost", 2000, cuMemFreeHost),
        entry("cuMemHostRegister", 6050, cuMemHostRegister_v2),
        entry("cuMemHostUnregister", 4000, cuMemHostUnregister),
        entry("cuMemHostGetFlags", 2030, cuMemHostGetFlags),
        entry("cuMemHostGetDevicePointer", 3020, cuMemHostGetDevicePointer_v2),
        entry("cuPointerGetAttribute", 4000, cuPointerGetAttribute),
        entry("cuPointerGetAttributes", 7000, cuPointerGetAttributes),
        entry("cuPointerSetAttribute", 6000, cuPointerSetAttribute),
        entry("cuMemsetD8", 3020, cuMemsetD8_v2, cuMemsetD8_v2_ptds),
        entry("cuMemsetD32", 3020, cuMemsetD32_v2, cuMemsetD32_v2_ptds),
        entry("cuMemsetD8Async", 3020, cuMemsetD8Async, cuMemsetD8Async_ptsz),
        entry("cuMemsetD32Async", 3020, cuMemsetD32Async, cuMemsetD32Async_ptsz),
        entry("cuMemcpyHtoD", 3020, cuMemcpyHtoD_v2, cuMemcpyHtoD_v2_ptds),
        entry("cuMemcpyDtoH", 3020, cuMemcpyDtoH_v2, cuMemcpyDtoH_v2_ptds),
        entry("cuMemcpyDtoD", 3020, cuMemcpyDtoD_v2, cuMemcpyDtoD_v2_ptds),
        entry("cuMemcpyHtoDAsync", 3020, cuMemcpyHtoDAsync_v2, cuMemcpyHtoDAsync_v2_ptsz),
        entry("cuMemcpyDtoHAsync", 3020, cuMemcpyDtoHAsync_v2, cuMemcpyDtoHAsync_v2_ptsz),
        entry("cuMemcpyDtoDAsync", 3020, cuMemcpyDtoDAsync_v2, cuMemcpyDtoDAsync_v2_ptsz),
        entry("cuMemcpy2D", 3020, cuMemcpy2D_v2, cuMemcpy2D_v2_ptds),
        entry("cuMemcpy2DUnaligned", 3020, cuMemcpy2DUnaligned_v2, cuMemcpy2DUnaligned_v2_ptds),
        entry("cuMemcpy2DAsync", 3020, cuMemcpy2DAsync_v2, cuMemcpy2DAsync_v2_ptsz),
        entry("cuMemcpy3D", 3020, cuMemcpy3D_v2, cuMemcpy3D_v2_ptds),
        entry("cuMemcpy3DAsync", 3020, cuMemcpy3DAsync_v2, cuMemcpy3DAsync_v2_ptsz),
        entry("cuMemAllocPitch", 3020, cuMemAllocPitch_v2),
        entry("cuMemAllocManaged", 6000, cuMemAllocManaged),
        entry("cuMemAdvise", 8000, cuMemAdvise), Entry{"cuMemAdvise", 12020},
        entry("cuMemPrefetchAsync", 8000, cuMemPrefetchAsync, cuMemPrefetchAsync_ptsz),
        Entry{"cuMemPrefetchAsync", 12020},
        entry("cuMemRangeGetAttribute", 8000, cuMemRangeGetAttribute),
        entry("cuMemRangeGetAttributes", 8000, cuMemRangeGetAttributes),
        entry("cuStreamAttachMemAsync", 6000, cuStreamAttachMemAsync, cuStreamAttachMemAsync_ptsz),
        entry("cuMemcpy", 4000, cuMemcpy, cuMemcpy_ptds),
        entry("cuMemcpyAsync", 4000, cuMemcpyAsync, cuMemcpyAsync_ptsz),
        entry("cuModuleLoadData", 2000, cuModuleLoadData),
        entry("cuModuleGetFunction", 2000, cuModuleGetFunction),
        entry("cuLaunchHostFunc", 10000, cuLaunchHostFunc, cuLaunchHostFunc_ptsz),
        entry("cuLaunchKernel", 4000, cuLaunchKernel, cuLaunchKernel_ptsz),
        entry("cuStreamCreate", 2000, cuStreamCreate),
        entry("cuStreamDestroy", 4000, cuStreamDestroy_v2),
        entry("cuStreamGetId", 12000, cuStreamGetId, cuStreamGetId_ptsz),
        entry("cuStreamGetCtx", 9020, cuStreamGetCtx, cuStreamGetCtx_ptsz),
        entry("cuStreamIsCapturing", 10000, cuStreamIsCapturing, cuStreamIsCapturing_ptsz),
        entry("cuStreamQuery", 2000, cuStreamQuery, cuStreamQuery_ptsz),
        entry("cuStreamSynchronize", 2000, cuStreamSynchronize, cuStreamSynchronize_ptsz),
        entry("cuStreamWaitEvent", 3020, cuStreamWaitEvent, cuStreamWaitEvent_ptsz),
        entry("cuEventCreate", 2000, cuEventCreate),
        entry("cuEventDestroy", 4000, cuEventDestroy_v2),
        entry("cuEventRecord", 2000, cuEventRecord, cuEventRecord_ptsz),
        entry("cuEventQuery", 2000, cuEventQuery),
        entry("cuEventSynchronize", 2000, cuEventSynchronize),
        entry("cuStreamBeginCapture", 10010, cuStreamBeginCapture_v2, cuStreamBeginCapture_v2_ptsz),
        entry("cuStreamEndCapture", 10000, cuStreamEndCapture, cuStreamEndCapture_ptsz),
        entry("cuStreamGetCaptureInfo", 11030, cuStreamGetCaptureInfo_v2,
              cuStreamGetCaptureInfo_v2_ptsz),
        entry("cuThreadExchangeStreamCaptureMode", 10010, cuThreadExchangeStreamCaptureMode),
        entry("cuGraphInstantiate", 11000, cuGraphInstantiate_v2),
        entry("cuGraphLaunch", 10000, cuGraphLaunch, cuGraphLaunch_ptsz),
        entry("cuGraphDestroy", 10000, cuGraphDestroy),
        entry("cuGraphExecDestroy", 10000, cuGraphExecDestroy),
        entry("cuGraphNodeGetDependencies", 10000, cuGraphNodeGetDependencies),
        entry("cuUserObjectCreate", 11030, cuUserObjectCreate),
        entry("cuUserObjectRetain", 11030, cuUserObjectRetain),
        entry("cuUserObjectRelease", 11030, cuUserObjectRelease),
        entry("cuGraphRetainUserObject", 11030, cuGraphRetainUserObject),
        entry("cuGraphInstantiateWithFlags", 11040, cuGraphInstantiateWithFlags),
        Entry{"cuStreamGetCtx", 12050},
#if CUDA_VERSION >= 12030
        entry("cuStreamGetCaptureInfo", 12030, cuStreamGetCaptureInfo_v3,
              cuStreamGetCaptureInfo_v3_ptsz),
        entry("cuGraphNodeGetDependencies", 12030, cuGraphNodeGetDependencies_v2),
#else
        Entry{"cuStreamGetCaptureInfo", 12030}, Entry{"cuGraphNodeGetDependencies", 12030},
#endif
#if CUDA_VERSION >= 12050
        entry("cuCtxCreate", 12050, cuCtxCreate_v4),
#else
        Entry{"cuCtxCreate", 12050},
#endif
  };
}

CUdriverProcAddressQueryResult look_up(std::string_view name, int version, cuuint64_t flags,
                                       void*& function) {
  static const auto* const entries = new std::vector<Entry>(list_entries());
  const Machine& machine = state().machine;
  const auto& hidden = machine.hidden_calls;
  function = nullptr;
  if (std::find(hidden.begin(), hidden.end(), name) != hidden.end()) {
    return CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
  }
  bool newer = false;
  for (const Entry& each : *entries) {
    if (each.name != name || each.since > machine.driver_version) continue;
    newer = each.since > version;
    if (newer) break;
    function =
        flags == CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM ? each.per_thread : each.legacy;
  }
  if (function != nullptr) return CU_GET_PROC_ADDRESS_SUCCESS;
  return newer ? CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
}

}  // namespace

WARMPOOL_SIM_API CUresult cuGetProcAddress_v2(const char* name, void** function, int version,
                                              cuuint64_t flags,
                                              CUdriverProcAddressQueryResult* status) {
  return locked_call("cuGetProcAddress", [&] {
    require(flags <= CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM);
    const auto found = look_up(&required(name), version, flags, required(function));
    if (status != nullptr) *status = found;
  });
}

WARMPOOL_SIM_API CUresult cuGetProcAddress(const char* name, void** function, int version,
                                           cuuint64_t flags) {
  const CUresult result = cuGetProcAddress_v2(name, function, version, flags, nullptr);
  return result == CUDA_SUCCESS && *function == nullptr ? CUDA_ERROR_NOT_FOUND : result;
}

}  // namespace warmpool::sim
