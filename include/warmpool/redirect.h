/* Sends the rest of this file's device, pitched, pinned and managed allocations, and their frees,
 * to the default pools. For C, C++ and CUDA; it needs the CUDA runtime. Thrust's own allocations
 * take <warmpool/redirect_thrust.hpp>.
 *
 * Include it after all other headers: the linker keeps one copy of their inline functions for the
 * whole program. The frees pass CUDA's own pointers on to it, but a file without this header must
 * never free a block that a file with it allocated. */
#ifndef WARMPOOL_REDIRECT_H
#define WARMPOOL_REDIRECT_H

#include "warmpool/cuda_errors.h"
#include "warmpool/redirect_base.h"

#define cudaMalloc warmpool_redirect_malloc
#define cudaMallocPitch warmpool_redirect_malloc_pitch
#define cudaMalloc3D warmpool_redirect_malloc_3d
#define cudaMallocManaged warmpool_redirect_malloc_managed
#define cudaHostAlloc warmpool_redirect_host_alloc
#define cudaMallocHost warmpool_redirect_malloc_host

#endif
