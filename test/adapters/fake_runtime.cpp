// The few calls of the CUDA runtime that the redirecting headers make, over the simulated driver,
// on which the real runtime cannot run. The errors that they meet have the same numbers in both.
#include <cuda.h>
#include <cuda_runtime_api.h>

#include <utility>

namespace {

thread_local cudaError_t last_error = cudaSuccess;

cudaError_t note(CUresult result) {
  if (result != CUDA_SUCCESS) last_error = static_cast<cudaError_t>(result);
  return static_cast<cudaError_t>(result);
}

CUdeviceptr number(void* block) { return reinterpret_cast<CUdeviceptr>(block); }

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

cudaError_t cudaGetLastError() { return std::exchange(last_error, cudaSuccess); }

cudaError_t cudaMalloc(void** block, size_t bytes) {
  if (block == nullptr) return note(CUDA_ERROR_INVALID_VALUE);
  CUdeviceptr address = 0;
  const CUresult result = bytes != 0 ? cuMemAlloc(&address, bytes) : CUDA_SUCCESS;
  *block = reinterpret_cast<void*>(address);
  return note(result);
}

cudaError_t cudaHostAlloc(void** block, size_t bytes, unsigned flags) {
  *block = nullptr;
  return note(bytes != 0 ? cuMemHostAlloc(block, bytes, flags) : CUDA_SUCCESS);
}

cudaError_t cudaMallocHost(void** block, size_t bytes) { return cudaHostAlloc(block, bytes, 0); }

cudaError_t cudaMallocPitch(void** block, size_t* pitch, size_t width_bytes, size_t height) {
  *pitch = width_bytes;
  return cudaMalloc(block, width_bytes * height);
}

cudaError_t cudaMalloc3D(cudaPitchedPtr* block, cudaExtent extent) {
  if (block == nullptr) return note(CUDA_ERROR_INVALID_VALUE);
  size_t rows = 0;
  if (__builtin_mul_overflow(extent.height, extent.depth, &rows))
    return note(CUDA_ERROR_OUT_OF_MEMORY);
  return cudaMallocPitch(&block->ptr, &block->pitch, extent.width, rows);
}

cudaError_t cudaMallocManaged(void** block, size_t bytes, unsigned flags) {
  CUdeviceptr address = 0;
  const CUresult result = bytes != 0 ? cuMemAllocManaged(&address, bytes, flags) : CUDA_SUCCESS;
  *block = reinterpret_cast<void*>(address);
  return note(result);
}

cudaError_t cudaStreamAttachMemAsync(cudaStream_t stream, void* block, size_t bytes,
                                     unsigned flags) {
  return note(cuStreamAttachMemAsync(stream, number(block), bytes, flags));
}

cudaError_t cudaStreamAttachMemAsync_ptsz(cudaStream_t stream, void* block, size_t bytes,
                                          unsigned flags) {
  return cudaStreamAttachMemAsync(stream != nullptr ? stream : cudaStreamPerThread, block, bytes,
                                  flags);
}

const char* cudaGetErrorName(cudaError_t /*error*/) { return "an error"; }
const char* cudaGetErrorString(cudaError_t error) { return cudaGetErrorName(error); }

cudaError_t cudaFree(void* block) {
  return note(block != nullptr ? cuMemFree(number(block)) : cuCtxSynchronize());
}

cudaError_t cudaFreeAsync(void* block, cudaStream_t stream) {
  return note(cuMemFreeAsync(number(block), stream));
}

cudaError_t cudaFreeAsync_ptsz(void* block, cudaStream_t stream) {
  return cudaFreeAsync(block, stream != nullptr ? stream : cudaStreamPerThread);
}

cudaError_t cudaIpcGetMemHandle(cudaIpcMemHandle_t* handle, void* block) {
  return note(cuIpcGetMemHandle(reinterpret_cast<CUipcMemHandle*>(handle), number(block)));
}

cudaError_t cudaFreeHost(void* block) {
  return note(block != nullptr ? cuMemFreeHost(block) : CUDA_SUCCESS);
}
}
// NOLINTEND(readability-identifier-naming)
