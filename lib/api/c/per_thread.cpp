// The C calls for files in which stream 0 is the per-thread default stream.
#include <cuda.h>

#include "warmpool/stream.hpp"
#include "warmpool/warmpool.h"

namespace {

CUstream per_thread(CUstream stream) { return warmpool::Stream(stream, true).handle(); }

}  // namespace

int warmpool_malloc_async_ptsz(void** block, size_t bytes, CUstream stream) {
  return warmpool_malloc_async(block, bytes, per_thread(stream));
}

int warmpool_free_async_ptsz(void* block, CUstream stream) {
  return warmpool_free_async(block, per_thread(stream));
}

int warmpool_malloc_aligned_async_ptsz(void** block, size_t bytes, size_t alignment,
                                       CUstream stream) {
  return warmpool_malloc_aligned_async(block, bytes, alignment, per_thread(stream));
}

int warmpool_try_malloc_async_ptsz(void** block, size_t bytes, CUstream stream) {
  return warmpool_try_malloc_async(block, bytes, per_thread(stream));
}

int warmpool_record_use_ptsz(void* block, CUstream stream) {
  return warmpool_record_use(block, per_thread(stream));
}

int warmpool_share_graph_memory_ptsz(CUstream stream, unsigned long long group) {
  return warmpool_share_graph_memory(per_thread(stream), group);
}

int warmpool_malloc_pitch_async_ptsz(void** block, size_t* pitch, size_t width_bytes, size_t height,
                                     CUstream stream) {
  return warmpool_malloc_pitch_async(block, pitch, width_bytes, height, per_thread(stream));
}

int warmpool_host_free_async_ptsz(void* block, CUstream stream) {
  return warmpool_host_free_async(block, per_thread(stream));
}

int warmpool_managed_free_async_ptsz(void* block, CUstream stream) {
  return warmpool_managed_free_async(block, per_thread(stream));
}

int warmpool_copy_to_device_ptsz(void* to, const void* from, size_t bytes, CUstream stream) {
  return warmpool_copy_to_device(to, from, bytes, per_thread(stream));
}

int warmpool_copy_to_host_ptsz(void* to, const void* from, size_t bytes, CUstream stream) {
  return warmpool_copy_to_host(to, from, bytes, per_thread(stream));
}

int warmpool_copy_batch_to_device_ptsz(const warmpool_copy* pieces, size_t count, CUstream stream) {
  return warmpool_copy_batch_to_device(pieces, count, per_thread(stream));
}

int warmpool_copy_batch_to_host_ptsz(const warmpool_copy* pieces, size_t count, CUstream stream) {
  return warmpool_copy_batch_to_host(pieces, count, per_thread(stream));
}

int warmpool_warm_up_thread_ptsz(CUstream stream) {
  return warmpool_warm_up_thread(per_thread(stream));
}
