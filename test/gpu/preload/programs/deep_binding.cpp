// A library that is loaded with RTLD_DEEPBIND frees the program's blocks.
#include <cuda.h>
#include <dlfcn.h>

#include "program.hpp"

namespace warmpool::gpu {
namespace {

void deep_binding(const Arguments& arguments) {
  char* const device = device_block(64 * kMiB);
  char* const pinned = pinned_block(kMiB);
  void* const plugin = dlopen(arguments.back().c_str(), RTLD_NOW | RTLD_DEEPBIND);
  require(plugin != nullptr, "the plugin loads");
  const auto free_both =
      reinterpret_cast<CUresult (*)(CUdeviceptr, void*)>(dlsym(plugin, "free_both"));
  say("its frees", free_both(reinterpret_cast<CUdeviceptr>(device), pinned));
  SHOW(cudaMemset(device_block(64 * kMiB), 1, 64 * kMiB));
  SHOW(cudaDeviceSynchronize());
}

const Program kDeepBinding("deep-binding", deep_binding);

}  // namespace
}  // namespace warmpool::gpu
