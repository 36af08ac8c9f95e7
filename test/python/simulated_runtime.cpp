// As much of CUDA's runtime as PyTorch needs to allocate, copy and capture on the simulated driver.
// It is preloaded in front of the real one. Kernels run nothing.
#include <cuda.h>
#include <cuda_runtime_api.h>

namespace {

thread_local int current_device = 0;

// The two lists of errors agree on those that occur here.
cudaError_t as_runtime(CUresult result) { return static_cast<cudaError_t>(result); }

CUresult enter(int device) {
  CUcontext context = nullptr;
  cuInit(0);
  const CUresult result = cuDevicePrimaryCtxRetain(&context, device);
  return result != CUDA_SUCCESS ? result : cuCtxSetCurrent(context);
}

// Like the real one, it makes a context current only when a call needs one.
template <typename Function, typename... Arguments>
cudaError_t call(Function function, Arguments... arguments) {
  CUcontext context = nullptr;
  if (cuCtxGetCurrent(&context) != CUDA_SUCCESS || context == nullptr) enter(current_device);
  return as_runtime(function(arguments...));
}

template <typename Value>
cudaError_t give(Value* place, Value value) {
  *place = value;
  return cudaSuccess;
}

CUdeviceptr address(const void* pointer) { return reinterpret_cast<CUdeviceptr>(pointer); }

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
#pragma GCC visibility push(default)
extern "C" {

cudaError_t cudaGetLastError() { return cudaSuccess; }
cudaError_t cudaPeekAtLastError() { return cudaSuccess; }
cudaError_t cudaDriverGetVersion(int* version) { return as_runtime(cuDriverGetVersion(version)); }
cudaError_t cudaGetDevice(int* device) { return give(device, current_device); }
cudaError_t cudaSetDevice(int device) { return as_runtime(enter(current_device = device)); }
cudaError_t cudaDeviceSynchronize() { return call(cuCtxSynchronize); }
cudaError_t cudaMemGetInfo(size_t* free, size_t* total) { return call(cuMemGetInfo, free, total); }

cudaError_t cudaGetDeviceCount(int* count) {
  cuInit(0);
  return as_runtime(cuDeviceGetCount(count));
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  *properties = {};
  properties->major = 9;
  properties->warpSize = 32;
  properties->multiProcessorCount = 132;
  properties->maxThreadsPerBlock = properties->maxThreadsPerMultiProcessor = 1024;
  for (int& most : properties->maxGridSize) most = 65535;
  cuDeviceGetName(properties->name, sizeof properties->name, device);
  return as_runtime(cuDeviceTotalMem(&properties->totalGlobalMem, device));
}

cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  *least = 0;
  return give(greatest, -3);
}

cudaError_t cudaMalloc(void** block, size_t bytes) {
  return call(cuMemAlloc, reinterpret_cast<CUdeviceptr*>(block), bytes);
}
cudaError_t cudaFree(void* block) { return call(cuMemFree, address(block)); }

cudaError_t cudaHostAlloc(void** block, size_t bytes, unsigned flags) {
  return call(cuMemHostAlloc, block, bytes, flags);
}
cudaError_t cudaFreeHost(void* block) { return call(cuMemFreeHost, block); }

// The two lists of memory types agree, and PyTorch asks for nothing else.
cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* pointer) {
  *attributes = {};
  unsigned type = 0;
  call(cuPointerGetAttribute, &type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address(pointer));
  return give(&attributes->type, static_cast<cudaMemoryType>(type));
}

cudaError_t cudaMemsetAsync(void* to, int value, size_t bytes, cudaStream_t stream) {
  return call(cuMemsetD8Async, address(to), static_cast<unsigned char>(value), bytes, stream);
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  if (kind == cudaMemcpyHostToDevice)
    return call(cuMemcpyHtoDAsync, address(to), from, bytes, stream);
  if (kind == cudaMemcpyDeviceToHost)
    return call(cuMemcpyDtoHAsync, to, address(from), bytes, stream);
  return call(cuMemcpyDtoDAsync, address(to), address(from), bytes, stream);
}

cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned flags, int /*priority*/) {
  return call(cuStreamCreate, stream, flags);
}
cudaError_t cudaStreamCreate(cudaStream_t* stream) { return call(cuStreamCreate, stream, 0U); }
cudaError_t cudaStreamDestroy(cudaStream_t stream) { return call(cuStreamDestroy, stream); }
cudaError_t cudaStreamQuery(cudaStream_t stream) { return call(cuStreamQuery, stream); }
cudaError_t cudaStreamSynchronize(cudaStream_t stream) { return call(cuStreamSynchronize, stream); }
cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags) {
  return call(cuStreamWaitEvent, stream, event, flags);
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned /*flags*/) {
  return call(cuEventCreate, event, 0U);
}
cudaError_t cudaEventDestroy(cudaEvent_t event) { return call(cuEventDestroy, event); }
cudaError_t cudaEventQuery(cudaEvent_t event) { return call(cuEventQuery, event); }
cudaError_t cudaEventSynchronize(cudaEvent_t event) { return call(cuEventSynchronize, event); }
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return call(cuEventRecord, event, stream);
}
cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream, unsigned /*flags*/) {
  return call(cuEventRecord, event, stream);
}

// The simulated driver has no events between processes, so the sender waits instead.
cudaError_t cudaIpcGetEventHandle(cudaIpcEventHandle_t* handle, cudaEvent_t event) {
  *handle = {};
  return call(cuEventSynchronize, event);
}
cudaError_t cudaIpcOpenEventHandle(cudaEvent_t* event, cudaIpcEventHandle_t /*handle*/) {
  return call(cuEventCreate, event, 0U);
}

cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* mode) {
  return call(cuThreadExchangeStreamCaptureMode, reinterpret_cast<CUstreamCaptureMode*>(mode));
}
cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status) {
  return call(cuStreamIsCapturing, stream, reinterpret_cast<CUstreamCaptureStatus*>(status));
}
cudaError_t cudaStreamGetCaptureInfo(cudaStream_t stream, cudaStreamCaptureStatus* status,
                                     unsigned long long* id, cudaGraph_t* graph,
                                     const cudaGraphNode_t** nodes, const cudaGraphEdgeData** edges,
                                     size_t* count) {
  return call(cuStreamGetCaptureInfo, stream, reinterpret_cast<CUstreamCaptureStatus*>(status),
              reinterpret_cast<cuuint64_t*>(id), graph, nodes,
              reinterpret_cast<const CUgraphEdgeData**>(edges), count);
}
cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode) {
  return call(cuStreamBeginCapture, stream, static_cast<CUstreamCaptureMode>(mode));
}
cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  return call(cuStreamEndCapture, stream, graph);
}
cudaError_t cudaGraphGetNodes(cudaGraph_t /*graph*/, cudaGraphNode_t* /*nodes*/, size_t* count) {
  return give(count, size_t{1});  // PyTorch asks only to warn of an empty graph.
}
cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* executable, cudaGraph_t graph,
                                          unsigned long long /*flags*/) {
  return call(cuGraphInstantiate, executable, graph, 0ULL);
}
cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
  return call(cuGraphLaunch, executable, stream);
}
cudaError_t cudaGraphDestroy(cudaGraph_t graph) { return call(cuGraphDestroy, graph); }
cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) {
  return call(cuGraphExecDestroy, executable);
}

// Enough of cuBLAS for PyTorch to make a handle and give it a workspace. Zero is success.
int cublasCreate_v2(void** handle) { return give<void*>(handle, &current_device); }
int cublasDestroy_v2(void* /*handle*/) { return 0; }
int cublasSetStream_v2(void* /*handle*/, cudaStream_t /*stream*/) { return 0; }
int cublasSetWorkspace_v2(void* /*handle*/, void* /*workspace*/, size_t /*bytes*/) { return 0; }
int cublasSetMathMode(void* /*handle*/, int /*mode*/) { return 0; }

// What nvcc makes of a launch. A result other than zero from the first skips the rest.
unsigned __cudaPushCallConfiguration(dim3 /*grid*/, dim3 /*block*/, size_t /*shared*/,
                                     cudaStream_t /*stream*/) {
  return 1;
}

}  // extern "C"
#pragma GCC visibility pop
// NOLINTEND(readability-identifier-naming)
