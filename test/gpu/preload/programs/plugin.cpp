// Loaded with RTLD_DEEPBIND, so its dlsym is glibc's own.
#include <cuda.h>
#include <dlfcn.h>

extern "C" [[gnu::visibility("default")]] CUresult free_both(CUdeviceptr device, void* pinned) {
  void* const driver = dlopen("libcuda.so.1", RTLD_NOW);
  const CUresult result =
      reinterpret_cast<decltype(&cuMemFree)>(dlsym(driver, "cuMemFree_v2"))(device);
  if (result != CUDA_SUCCESS) return result;
  return reinterpret_cast<decltype(&cuMemFreeHost)>(dlsym(driver, "cuMemFreeHost"))(pinned);
}
