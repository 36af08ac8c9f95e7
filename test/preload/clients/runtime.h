// Finds the driver's calls as the CUDA runtime does, and starts a context. Needs _GNU_SOURCE.
#pragma once

#include <cuda.h>
#include <cudaTypedefs.h>
#include <dlfcn.h>

#include "expect.h"

static const size_t kMiB = 1 << 20;

static inline void* look_up_by(const char* symbol, const char* name) {
  PFN_cuGetProcAddress_v12000 get = dlsym(dlopen("libcuda.so.1", RTLD_NOW), symbol);
  void* function = NULL;
  EXPECT(get != NULL && get(name, &function, 12000, 0, NULL) == 0 && function != NULL);
  return function;
}

#define RUNTIME(name) ((__typeof__(&(name)))look_up_by("cuGetProcAddress_v2", #name))
// Only under the preload.
#define UNHOOKED(name) \
  ((__typeof__(&(name)))look_up_by("warmpool_unhooked_cuGetProcAddress_v2", #name))

static inline void start(void) {
  CUcontext context = NULL;
  EXPECT_OK(RUNTIME(cuInit)(0));
  EXPECT_OK(RUNTIME(cuDevicePrimaryCtxRetain)(&context, 0));
  EXPECT_OK(RUNTIME(cuCtxSetCurrent)(context));
}

static inline CUdeviceptr allocate(size_t bytes) {
  CUdeviceptr block = 0;
  EXPECT_OK(RUNTIME(cuMemAlloc)(&block, bytes));
  return block;
}

// A freed block is still memory to the driver only if the pool has kept it.
static inline int say_whether_pooled(void) {
  const CUdeviceptr block = allocate(kMiB);
  EXPECT_OK(RUNTIME(cuMemFree)(block));
  return puts(RUNTIME(cuMemGetAddressRange)(NULL, NULL, block) == 0 ? "pooled" : "not pooled") < 0;
}
