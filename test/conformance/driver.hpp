// A driver's calls, found as the pool finds them: by dlopen and cuGetProcAddress.
#pragma once

#include <cuda.h>
#include <cudaTypedefs.h>

namespace warmpool::conformance {

// The library that this program tests. If it is missing, every call below is null.
const char* driver_library();
void* exported_symbol(const char* name);
void* find_call(const char* name, int version = 12000,
                cuuint64_t flags = CU_GET_PROC_ADDRESS_LEGACY_STREAM);

template <class Pointer, class... Arguments>
Pointer find(const char* name, Arguments... arguments) {
  return reinterpret_cast<Pointer>(find_call(name, arguments...));
}

// For calls whose signature is the same from CUDA 12.0 on.
#define WARMPOOL_CALL(member, name) decltype(&(name)) const member = find<decltype(&(name))>(#name)

struct Driver {
  WARMPOOL_CALL(init, cuInit);
  WARMPOOL_CALL(device_count, cuDeviceGetCount);
  WARMPOOL_CALL(device_attribute, cuDeviceGetAttribute);
  WARMPOOL_CALL(primary_retain, cuDevicePrimaryCtxRetain);
  WARMPOOL_CALL(primary_release, cuDevicePrimaryCtxRelease);
  WARMPOOL_CALL(primary_reset, cuDevicePrimaryCtxReset);
  WARMPOOL_CALL(primary_state, cuDevicePrimaryCtxGetState);
  WARMPOOL_CALL(context_current, cuCtxGetCurrent);
  WARMPOOL_CALL(context_set, cuCtxSetCurrent);
  WARMPOOL_CALL(context_push, cuCtxPushCurrent);
  WARMPOOL_CALL(context_pop, cuCtxPopCurrent);
  WARMPOOL_CALL(context_device, cuCtxGetDevice);
  WARMPOOL_CALL(context_id, cuCtxGetId);
  WARMPOOL_CALL(context_synchronize, cuCtxSynchronize);
  WARMPOOL_CALL(memory_info, cuMemGetInfo);
  WARMPOOL_CALL(allocate, cuMemAlloc);
  WARMPOOL_CALL(free, cuMemFree);
  WARMPOOL_CALL(free_async, cuMemFreeAsync);
  WARMPOOL_CALL(allocate_async, cuMemAllocAsync);
  WARMPOOL_CALL(allocate_from_pool, cuMemAllocFromPoolAsync);
  WARMPOOL_CALL(default_pool, cuDeviceGetDefaultMemPool);
  WARMPOOL_CALL(current_pool, cuDeviceGetMemPool);
  WARMPOOL_CALL(pool_create, cuMemPoolCreate);
  WARMPOOL_CALL(pool_destroy, cuMemPoolDestroy);
  WARMPOOL_CALL(pool_get, cuMemPoolGetAttribute);
  WARMPOOL_CALL(pool_set, cuMemPoolSetAttribute);
  WARMPOOL_CALL(pool_trim, cuMemPoolTrimTo);
  WARMPOOL_CALL(graph_memory, cuDeviceGetGraphMemAttribute);
  WARMPOOL_CALL(graph_trim, cuDeviceGraphMemTrim);
  WARMPOOL_CALL(upload, cuGraphUpload);
  WARMPOOL_CALL(retain_page, cuMemRetainAllocationHandle);
  WARMPOOL_CALL(address_range, cuMemGetAddressRange);
  WARMPOOL_CALL(granularity, cuMemGetAllocationGranularity);
  WARMPOOL_CALL(reserve, cuMemAddressReserve);
  WARMPOOL_CALL(unreserve, cuMemAddressFree);
  WARMPOOL_CALL(create, cuMemCreate);
  WARMPOOL_CALL(release, cuMemRelease);
  WARMPOOL_CALL(map, cuMemMap);
  WARMPOOL_CALL(unmap, cuMemUnmap);
  WARMPOOL_CALL(set_access, cuMemSetAccess);
  WARMPOOL_CALL(export_page, cuMemExportToShareableHandle);
  WARMPOOL_CALL(import_page, cuMemImportFromShareableHandle);
  WARMPOOL_CALL(ipc_get, cuIpcGetMemHandle);
  WARMPOOL_CALL(ipc_open, cuIpcOpenMemHandle);
  WARMPOOL_CALL(fill, cuMemsetD32Async);
  WARMPOOL_CALL(copy_to_host, cuMemcpyDtoH);
  WARMPOOL_CALL(copy_to_device_async, cuMemcpyHtoDAsync);
  WARMPOOL_CALL(copy_to_host_async, cuMemcpyDtoHAsync);
  WARMPOOL_CALL(copy_rows_async, cuMemcpy2DAsync);
  WARMPOOL_CALL(host_allocate, cuMemHostAlloc);
  WARMPOOL_CALL(host_free, cuMemFreeHost);
  WARMPOOL_CALL(host_register, cuMemHostRegister);
  WARMPOOL_CALL(host_unregister, cuMemHostUnregister);
  WARMPOOL_CALL(host_flags, cuMemHostGetFlags);
  WARMPOOL_CALL(host_device_pointer, cuMemHostGetDevicePointer);
  WARMPOOL_CALL(managed_allocate, cuMemAllocManaged);
  WARMPOOL_CALL(range_attribute, cuMemRangeGetAttribute);
  WARMPOOL_CALL(range_attributes, cuMemRangeGetAttributes);
  WARMPOOL_CALL(attach, cuStreamAttachMemAsync);
  WARMPOOL_CALL(pointer_attribute, cuPointerGetAttribute);
  WARMPOOL_CALL(pointer_attributes, cuPointerGetAttributes);
  WARMPOOL_CALL(stream_create, cuStreamCreate);
  WARMPOOL_CALL(stream_destroy, cuStreamDestroy);
  WARMPOOL_CALL(stream_id, cuStreamGetId);
  WARMPOOL_CALL(stream_context, cuStreamGetCtx);
  WARMPOOL_CALL(stream_query, cuStreamQuery);
  WARMPOOL_CALL(stream_synchronize, cuStreamSynchronize);
  WARMPOOL_CALL(stream_wait, cuStreamWaitEvent);
  WARMPOOL_CALL(launch_host_function, cuLaunchHostFunc);
  WARMPOOL_CALL(is_capturing, cuStreamIsCapturing);
  WARMPOOL_CALL(begin_capture, cuStreamBeginCapture);
  WARMPOOL_CALL(end_capture, cuStreamEndCapture);
  WARMPOOL_CALL(exchange_mode, cuThreadExchangeStreamCaptureMode);
  WARMPOOL_CALL(event_create, cuEventCreate);
  WARMPOOL_CALL(event_destroy, cuEventDestroy);
  WARMPOOL_CALL(event_record, cuEventRecord);
  WARMPOOL_CALL(event_query, cuEventQuery);
  WARMPOOL_CALL(event_synchronize, cuEventSynchronize);
  WARMPOOL_CALL(instantiate, cuGraphInstantiateWithFlags);
  WARMPOOL_CALL(launch, cuGraphLaunch);
  WARMPOOL_CALL(graph_destroy, cuGraphDestroy);
  WARMPOOL_CALL(executable_destroy, cuGraphExecDestroy);
  WARMPOOL_CALL(object_create, cuUserObjectCreate);
  WARMPOOL_CALL(graph_retain, cuGraphRetainUserObject);

  const PFN_cuStreamGetCaptureInfo_v11030 capture_info =
      find<PFN_cuStreamGetCaptureInfo_v11030>("cuStreamGetCaptureInfo");
  const PFN_cuGraphNodeGetDependencies_v10000 dependencies =
      find<PFN_cuGraphNodeGetDependencies_v10000>("cuGraphNodeGetDependencies");

  // CUDA 13's headers declare only the later forms of these two.
  using Advise = CUresult (*)(CUdeviceptr, size_t, CUmem_advise, CUdevice);
  const Advise advise = find<Advise>("cuMemAdvise");
  using Prefetch = CUresult (*)(CUdeviceptr, size_t, CUdevice, CUstream);
  const Prefetch prefetch = find<Prefetch>("cuMemPrefetchAsync");

  // Null before CUDA 12.5.
  using RecordContext = CUresult (*)(CUcontext, CUevent);
  const RecordContext context_record = find<RecordContext>("cuCtxRecordEvent", 12050);
};

}  // namespace warmpool::conformance
