// Wraps cuMemFree, as MPICH does. BY_NEXT and BY_DLVSYM choose other ways to find the original.
#define _GNU_SOURCE
#include <cudaTypedefs.h>
#include <dlfcn.h>
#include <stdio.h>

CUresult cuMemFree(CUdeviceptr block) {
#if defined(BY_DLVSYM)
  void* (*look_up)(void*, const char*) = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5");
  if (look_up == NULL) look_up = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.17");
  PFN_cuMemFree_v3020 original = look_up(dlopen("libcuda.so.1", RTLD_NOW), "cuMemFree_v2");
#elif defined(BY_NEXT)
  PFN_cuMemFree_v3020 original = dlsym(RTLD_NEXT, "cuMemFree_v2");
#else
  PFN_cuMemFree_v3020 original = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuMemFree_v2");
#endif
  puts("wrapped");
  return original(block);
}
