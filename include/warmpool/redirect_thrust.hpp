/// Sends all of this file's Thrust vectors and temporaries to the default pools. Include it before
/// any header of Thrust or CUB, or compile with `-include warmpool/redirect_thrust.hpp`.
///
/// Other files of the program may use plain Thrust. Their Thrust types are then other types than
/// this file's, so a class with a Thrust member must be compiled the same way wherever it is used.
#pragma once

#if defined(THRUST_NAMESPACE_BEGIN)
#error "Thrust is already included: put <warmpool/redirect_thrust.hpp> before all other headers"
#elif defined(THRUST_WRAPPED_NAMESPACE) || defined(THRUST_CUB_WRAPPED_NAMESPACE) || \
    defined(THRUST_NS_PREFIX)
#error "<warmpool/redirect_thrust.hpp> wraps Thrust's namespace itself: remove the other wrapping"
#elif defined(THRUST_CACHING_DEVICE_MALLOC)
#error "<warmpool/redirect_thrust.hpp> replaces THRUST_CACHING_DEVICE_MALLOC: remove that macro"
#endif

// The frees stay redirected, since the file may give cudaFree what thrust::device_malloc returned.
#include "warmpool/redirect_base.h"

// The linker keeps one copy of each of Thrust's functions, and could pair the pool's allocation
// with CUDA's free. The namespace gives this file's copies other names. The tag does the same for
// the program's functions that return a Thrust type, and for its variables.
inline namespace warmpool_pooled __attribute__((abi_tag("warmpool"))) {}
#define THRUST_NS_PREFIX inline namespace warmpool_pooled {
#define THRUST_NS_POSTFIX }
#define THRUST_NS_QUALIFIER ::warmpool_pooled::thrust

// Thrust makes these template arguments. Static functions would give each file types of its own.
inline cudaError_t warmpool_thrust_malloc(void** block, size_t bytes) {
  return warmpool_redirect_malloc(block, bytes);
}
inline cudaError_t warmpool_thrust_malloc_host(void** block, size_t bytes) {
  return warmpool_redirect_malloc_host(block, bytes);
}
inline cudaError_t warmpool_thrust_free(void* block) { return warmpool_redirect_free(block); }
inline cudaError_t warmpool_thrust_free_host(void* block) {
  return warmpool_redirect_free_host(block);
}

// For the temporaries of thrust::cuda::par_nosync.
static inline cudaError_t warmpool_thrust_malloc_async(void** block, size_t bytes,
                                                       cudaStream_t stream) {
  return warmpool_redirect_result(warmpool_malloc_async(block, bytes, stream));
}

// The allocations are redirected only while the headers that make Thrust's are read, because the
// inline functions of other headers keep their names.
#pragma push_macro("cudaMalloc")
#pragma push_macro("cudaMallocAsync")
#pragma push_macro("cudaMallocHost")
#pragma push_macro("cudaMallocManaged")
#pragma push_macro("cudaFree")
#pragma push_macro("cudaFreeHost")
#undef cudaMalloc
#undef cudaMallocAsync
#undef cudaMallocHost
#undef cudaMallocManaged
#undef cudaFree
#undef cudaFreeHost
#define cudaMalloc warmpool_thrust_malloc
#define cudaMallocAsync warmpool_thrust_malloc_async
#define cudaMallocHost warmpool_thrust_malloc_host
#define cudaMallocManaged warmpool_redirect_malloc_managed
#define cudaFree warmpool_thrust_free
#define cudaFreeHost warmpool_thrust_free_host

#include <thrust/memory.h>
#include <thrust/system/cuda/memory.h>
#include <thrust/system/cuda/memory_resource.h>

#pragma pop_macro("cudaMalloc")
#pragma pop_macro("cudaMallocAsync")
#pragma pop_macro("cudaMallocHost")
#pragma pop_macro("cudaMallocManaged")
#pragma pop_macro("cudaFree")
#pragma pop_macro("cudaFreeHost")
