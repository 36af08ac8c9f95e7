#define CUDA_API_PER_THREAD_DEFAULT_STREAM
#include "warmpool/redirect.h"

cudaError_t allocate_from_c(void** block, size_t bytes) { return cudaMalloc(block, bytes); }

cudaError_t free_on_stream_zero_from_c(void* block) { return cudaFreeAsync(block, 0); }

cudaError_t attach_to_stream_zero_from_c(void** block, size_t bytes) {
  cudaError_t status = warmpool_warm_up_thread(0);
  if (status == cudaSuccess) status = cudaMallocManaged(block, bytes, cudaMemAttachGlobal);
  if (status != cudaSuccess) return status;
  return cudaStreamAttachMemAsync(0, *block, bytes, cudaMemAttachSingle);
}
