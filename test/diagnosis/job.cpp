// A job on the simulated driver that runs out of memory in a chosen way. It prints the error.
//
//   diagnosed_job steps LIVE [OUTSIDE [LIMIT]]   rounds that hold LIVE, with a limit set by a call
//   diagnosed_job scatter LIVE                   keeps a quarter of LIVE, spread over all of it
//
// Sizes are in MiB.
#include <cuda.h>

#include <iostream>
#include <string>
#include <vector>

#include "warmpool/warmpool.hpp"

namespace {

using warmpool::Pool;

constexpr std::size_t kMiB = std::size_t{1} << 20;

std::vector<void*> take(Pool& pool, std::size_t bytes, std::size_t each) {
  std::vector<void*> blocks(bytes / each);
  for (void*& block : blocks) block = pool.allocate(each, CU_STREAM_LEGACY);
  return blocks;
}

void run_steps(Pool& pool, std::size_t live) {
  const warmpool::Tag tag("activations");
  for (int step = 0; step < 3; ++step) {
    for (void* block : take(pool, live, 64 * kMiB)) pool.deallocate(block, CU_STREAM_LEGACY);
  }
}

void scatter(Pool& pool, std::size_t live) {
  run_steps(pool, live);
  const std::vector<void*> blocks = take(pool, live, 2 * kMiB);
  for (std::size_t i = 0; i < blocks.size(); ++i) {
    if (i % 4 != 0) pool.deallocate(blocks[i], CU_STREAM_LEGACY);
  }
  take(pool, live / 2, live / 2);
}

}  // namespace

int main(int argc, char** argv) {
  const std::vector<std::string> words(argv, argv + argc);
  const auto size = [&](std::size_t index) {
    return index < words.size() ? std::stoull(words[index]) * kMiB : 0;
  };
  CUcontext context = nullptr;
  CUdeviceptr outside = 0;
  if (cuInit(0) != CUDA_SUCCESS || cuDevicePrimaryCtxRetain(&context, 0) != CUDA_SUCCESS ||
      cuCtxSetCurrent(context) != CUDA_SUCCESS ||
      (size(3) != 0 && cuMemAlloc(&outside, size(3)) != CUDA_SUCCESS)) {
    return 2;
  }
  try {
    Pool& pool = warmpool::default_pool();
    if (size(4) != 0) pool.set_limit(size(4));
    words.at(1) == "scatter" ? scatter(pool, size(2)) : run_steps(pool, size(2));
  } catch (const warmpool::OutOfMemory& error) {
    std::cout << error.what() << '\n';
    return 1;
  }
  return 0;
}
