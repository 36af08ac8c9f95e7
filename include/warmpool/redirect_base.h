/* What <warmpool/redirect.h> and <warmpool/redirect_thrust.hpp> share; include one of those. It has
 * the functions that stand in for CUDA's, and redirects the calls that are given a block. Those
 * pass CUDA's own blocks on to it, so they do no harm in headers that come later. */
#ifndef WARMPOOL_REDIRECT_BASE_H
#define WARMPOOL_REDIRECT_BASE_H

#include <cuda_runtime.h>

#include "warmpool/warmpool.h"

#ifdef __cplusplus
#define WARMPOOL_DEFAULT(value) = value
#else
#define WARMPOOL_DEFAULT(value)
#endif

/* NOLINTBEGIN(modernize-use-nullptr) */

/* At load, so that it comes before a warm-up and before other constructors. */
__attribute__((constructor(101))) static void warmpool_redirect_start(void) {
  warmpool_host_share_with_children();
}

/* Only a failed call of the runtime's own sets cudaGetLastError, so this makes one that fails in
 * the same way. The other errors are those that every call has: no driver, or a kernel's fault. */
static inline cudaError_t warmpool_redirect_result(int code) {
  void* unused = NULL;
  if (code == (int)cudaErrorMemoryAllocation) {
    (void)cudaMalloc(&unused, (size_t)1 << 56);
  } else if (code == (int)cudaErrorInvalidValue) {
    (void)cudaMalloc((void**)NULL, 1);
  } else if (code != 0) {
    (void)cudaFree(NULL);
  }
  return (cudaError_t)code;
}

/* Zero bytes and null go to CUDA too: programs use them to create the context. */
static inline cudaError_t warmpool_redirect_malloc(void** block, size_t bytes) {
  return bytes != 0 ? warmpool_redirect_result(warmpool_malloc(block, bytes))
                    : cudaMalloc(block, bytes);
}

static inline cudaError_t warmpool_redirect_host_alloc(void** block, size_t bytes, unsigned flags) {
  return bytes != 0 ? warmpool_redirect_result(warmpool_host_alloc(block, bytes, flags))
                    : cudaHostAlloc(block, bytes, flags);
}

static inline cudaError_t warmpool_redirect_malloc_host(void** block, size_t bytes) {
  return warmpool_redirect_host_alloc(block, bytes, cudaHostAllocDefault);
}

static inline cudaError_t warmpool_redirect_malloc_pitch(void** block, size_t* pitch,
                                                         size_t width_bytes, size_t height) {
  return width_bytes != 0 && height != 0
             ? warmpool_redirect_result(warmpool_malloc_pitch(block, pitch, width_bytes, height))
             : cudaMallocPitch(block, pitch, width_bytes, height);
}

static inline cudaError_t warmpool_redirect_malloc_3d(struct cudaPitchedPtr* block,
                                                      struct cudaExtent extent) {
  size_t rows = 0;
  if (block == NULL || __builtin_mul_overflow(extent.height, extent.depth, &rows) || rows == 0 ||
      extent.width == 0) {
    return cudaMalloc3D(block, extent);
  }
  block->xsize = extent.width;
  block->ysize = extent.height;
  return warmpool_redirect_malloc_pitch(&block->ptr, &block->pitch, extent.width, rows);
}

/* The pool's blocks are attached globally, so CUDA serves any other flag. It also serves where the
 * device, or an older copy of the library that owns the pools, has no managed memory. */
static inline cudaError_t warmpool_redirect_malloc_managed(
    void** block, size_t bytes, unsigned flags WARMPOOL_DEFAULT(cudaMemAttachGlobal)) {
  if (bytes != 0 && flags == cudaMemAttachGlobal) {
    const int code = warmpool_managed_alloc(block, bytes);
    if (code != (int)cudaErrorNotSupported) return warmpool_redirect_result(code);
  }
  return cudaMallocManaged(block, bytes, flags);
}

/* CUDA takes only the allocation's whole length, or 0 for it, and a block of the pool's may be
 * longer than the program asked for. */
static inline cudaError_t warmpool_redirect_attach(
    cudaStream_t stream, void* block, size_t bytes WARMPOOL_DEFAULT(0),
    unsigned flags WARMPOOL_DEFAULT(cudaMemAttachSingle)) {
  return cudaStreamAttachMemAsync(stream, block, warmpool_managed_owns(block) ? 0 : bytes, flags);
}

/* Not warmpool_owns: after a second free, CUDA would release memory that the pool still holds. A
 * managed block that is no longer live is refused by the device's free. */
static inline cudaError_t warmpool_redirect_free(void* block) {
  if (!warmpool_contains(block)) return cudaFree(block);
  return warmpool_redirect_result(warmpool_managed_owns(block) ? warmpool_managed_free(block)
                                                               : warmpool_free(block));
}

static inline cudaError_t warmpool_redirect_free_async(void* block, cudaStream_t stream) {
  if (!warmpool_contains(block)) return cudaFreeAsync(block, stream);
  return warmpool_redirect_result(warmpool_managed_owns(block)
                                      ? warmpool_managed_free_async(block, stream)
                                      : warmpool_free_async(block, stream));
}

static inline cudaError_t warmpool_redirect_free_host(void* block) {
  return warmpool_contains(block) ? warmpool_redirect_result(warmpool_host_free(block))
                                  : cudaFreeHost(block);
}

/* CUDA's IPC needs each block to be a driver allocation of its own. This function is compiled only
 * where it is used, so its symbol tells the pool of that need before the first allocation. */
static inline cudaError_t warmpool_redirect_ipc_get(cudaIpcMemHandle_t* handle, void* block) {
  __asm__(".comm warmpool_redirect_uses_ipc, 1, 1");
  return cudaIpcGetMemHandle(handle, block);
}

/* NOLINTEND(modernize-use-nullptr) */

#ifdef __cplusplus
/* The overloads that <cuda_runtime.h> adds. */
extern "C++" {
template <typename T>
static inline cudaError_t warmpool_redirect_malloc(T** block, size_t bytes) {
  return warmpool_redirect_malloc((void**)(void*)block, bytes);
}

template <typename T>
static inline cudaError_t warmpool_redirect_host_alloc(T** block, size_t bytes, unsigned flags) {
  return warmpool_redirect_host_alloc((void**)(void*)block, bytes, flags);
}

template <typename T>
static inline cudaError_t warmpool_redirect_malloc_host(T** block, size_t bytes,
                                                        unsigned flags = 0) {
  return warmpool_redirect_host_alloc((void**)(void*)block, bytes, flags);
}

template <typename T>
static inline cudaError_t warmpool_redirect_malloc_pitch(T** block, size_t* pitch,
                                                         size_t width_bytes, size_t height) {
  return warmpool_redirect_malloc_pitch((void**)(void*)block, pitch, width_bytes, height);
}

template <typename T>
static inline cudaError_t warmpool_redirect_malloc_managed(T** block, size_t bytes,
                                                           unsigned flags = cudaMemAttachGlobal) {
  return warmpool_redirect_malloc_managed((void**)(void*)block, bytes, flags);
}

template <typename T>
static inline cudaError_t warmpool_redirect_attach(cudaStream_t stream, T* block, size_t bytes = 0,
                                                   unsigned flags = cudaMemAttachSingle) {
  return warmpool_redirect_attach(stream, (void*)block, bytes, flags);
}
}
#endif

#undef WARMPOOL_DEFAULT

/* Without arguments, so that `&cudaFree` as a deleter is redirected too. */
#define cudaFree warmpool_redirect_free
#define cudaFreeHost warmpool_redirect_free_host
#define cudaIpcGetMemHandle warmpool_redirect_ipc_get
/* These two are macros of CUDA's in files with a per-thread default stream. */
#undef cudaFreeAsync
#undef cudaStreamAttachMemAsync
#define cudaFreeAsync warmpool_redirect_free_async
#define cudaStreamAttachMemAsync warmpool_redirect_attach

#endif
