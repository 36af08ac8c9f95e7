// Keeps account of device memory, as a cluster's HAMi does: by symbols, dlsym and cuGetProcAddress,
// with the driver's functions taken from glibc's own dlsym. It refuses to free what it has not
// seen.
#define _GNU_SOURCE
#include <cudaTypedefs.h>
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#ifdef BY_DLSYM_ALONE
__asm__(".hidden cuMemAlloc_v2, cuMemFree_v2, cuGetProcAddress_v2");
#endif

enum { kMostBlocks = 16 };
static CUdeviceptr blocks[kMostBlocks];
static int allocations;
static int frees;

static void* glibc_dlsym(void* handle, const char* name) {
  void* (*own)(void*, const char*) = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5");
  if (own == NULL) own = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.17");
  return own(handle, name);
}

#define DRIVERS(name) ((__typeof__(&(name)))glibc_dlsym(dlopen("libcuda.so.1", RTLD_NOW), #name))

CUresult cuMemAlloc_v2(CUdeviceptr* block, size_t bytes) {
  if (allocations == kMostBlocks) return CUDA_ERROR_OUT_OF_MEMORY;
  const CUresult result = DRIVERS(cuMemAlloc_v2)(block, bytes);
  if (result == CUDA_SUCCESS) blocks[allocations++] = *block;
  return result;
}

CUresult cuMemFree_v2(CUdeviceptr block) {
  for (int i = 0; i < allocations; ++i) {
    if (blocks[i] != block) continue;
    blocks[i] = 0;
    ++frees;
    return DRIVERS(cuMemFree_v2)(block);
  }
  return CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetProcAddress_v2(const char* name, void** function, int version, cuuint64_t flags,
                             CUdriverProcAddressQueryResult* status) {
  const CUresult result = DRIVERS(cuGetProcAddress_v2)(name, function, version, flags, status);
  if (strcmp(name, "cuMemAlloc") == 0) *function = cuMemAlloc_v2;
  if (strcmp(name, "cuMemFree") == 0) *function = cuMemFree_v2;
  return result;
}

void* dlsym(void* handle, const char* name) {
  if (strcmp(name, "cuMemAlloc_v2") == 0) return cuMemAlloc_v2;
  if (strcmp(name, "cuMemFree_v2") == 0) return cuMemFree_v2;
  if (strcmp(name, "cuGetProcAddress_v2") == 0) return cuGetProcAddress_v2;
  return glibc_dlsym(handle, name);
}

__attribute__((destructor)) static void report(void) {
  printf("%d allocations, %d frees\n", allocations, frees);
}
