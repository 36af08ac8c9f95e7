/* Sends the rest of this file's cudaMalloc, cudaFree, cudaFreeAsync, cudaHostAlloc, cudaMallocHost
 * and cudaFreeHost to the default pools. For C, C++ and CUDA; it needs the CUDA runtime.
 *
 * Include it after all other headers: the linker keeps one copy of their inline functions for the
 * whole program. The frees pass CUDA's own pointers on to it, but a file without this header must
 * never free a block that a file with it allocated. */
#ifndef WARMPOOL_REDIRECT_H
#define WARMPOOL_REDIRECT_H

#include <cuda_runtime.h>

#include "warmpool/warmpool.h"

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

/* Not warmpool_owns: after a second free, CUDA would release memory that the pool still holds. */
static inline cudaError_t warmpool_redirect_free(void* block) {
  return warmpool_contains(block) ? warmpool_redirect_result(warmpool_free(block))
                                  : cudaFree(block);
}

static inline cudaError_t warmpool_redirect_free_async(void* block, cudaStream_t stream) {
  return warmpool_contains(block) ? warmpool_redirect_result(warmpool_free_async(block, stream))
                                  : cudaFreeAsync(block, stream);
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
}
#endif

/* Without arguments, so that `&cudaFree` as a deleter is redirected too. */
#define cudaMalloc warmpool_redirect_malloc
#define cudaHostAlloc warmpool_redirect_host_alloc
#define cudaMallocHost warmpool_redirect_malloc_host
#define cudaFree warmpool_redirect_free
#define cudaFreeHost warmpool_redirect_free_host
#define cudaIpcGetMemHandle warmpool_redirect_ipc_get
#undef cudaFreeAsync /* A macro of CUDA's in files with a per-thread default stream. */
#define cudaFreeAsync warmpool_redirect_free_async

#endif
