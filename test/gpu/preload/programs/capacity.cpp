// Cached memory is as good as free. These need the device to themselves.
#include "full_device.hpp"
#include "kernels.hpp"

namespace warmpool::gpu {
namespace {

void sizes_by_free_memory(const Arguments& /*arguments*/) {
  // First, so that the pool's own needs are not taken for a block's.
  CUDA_OK(cudaFree(device_block(kKiB)));
  const DeviceMemory before = device_memory();
  std::vector<char*> blocks(8);
  for (char*& block : blocks) block = device_block(256 * kMiB);
  say("live blocks are not free", device_memory().free + 2 * kGiB <= before.free + 64 * kMiB);
  for (char* block : blocks) CUDA_OK(cudaFree(block));
  const DeviceMemory after = device_memory();
  say("freed blocks are free", after.free + 64 * kMiB >= before.free);
  say("no more is free than before", after.free <= before.free + 64 * kMiB);
  say("the total", after.total);

  void* batch = nullptr;
  if (SHOW(cudaMalloc(&batch, after.free - 256 * kMiB))) CUDA_OK(cudaFree(batch));
  SHOW(cudaMalloc(&batch, after.total + kGiB));
}

void others_need_the_cache(const Arguments& /*arguments*/) {
  char* const word = device_block(kKiB);
  void* block = nullptr;
  leave_only_freed_memory();
  if (SHOW(cudaMalloc(&block, 3 * kGiB))) CUDA_OK(cudaFree(block));

  leave_only_freed_memory();
  cudaArray_t array = nullptr;
  const cudaChannelFormatDesc format{32, 0, 0, 0, cudaChannelFormatKindFloat};
  if (SHOW(cudaMallocArray(&array, &format, 16384, 16384))) CUDA_OK(cudaFreeArray(array));

  leave_only_freed_memory();
  if (SHOW(cudaMallocAsync(&block, kGiB, nullptr))) CUDA_OK(cudaFreeAsync(block, nullptr));
  SHOW(cudaDeviceSynchronize());

  leave_only_freed_memory();
  SHOW(launch_with_local_memory(word));
  SHOW(cudaDeviceSynchronize());

  leave_only_freed_memory();
  SHOW(cudaDeviceSetLimit(cudaLimitStackSize, 8 * kKiB));
}

const Program kCapacityPrograms[] = {{"sizes-by-free-memory", sizes_by_free_memory},
                                     {"others-need-the-cache", others_need_the_cache}};

}  // namespace
}  // namespace warmpool::gpu
