// cudaMallocAsync, and a program under a limit.
#include <cstdlib>

#include "program.hpp"

namespace warmpool::gpu {
namespace {

void ordered_frame(std::size_t bytes) {
  void* block = nullptr;
  CUDA_OK(cudaMallocAsync(&block, bytes, nullptr));
  CUDA_OK(cudaMemsetAsync(block, 1, bytes, nullptr));
  CUDA_OK(cudaFreeAsync(block, nullptr));
  CUDA_OK(cudaStreamSynchronize(nullptr));
}

cudaMemPool_t default_driver_pool() {
  cudaMemPool_t pool = nullptr;
  CUDA_OK(cudaDeviceGetDefaultMemPool(&pool, 0));
  return pool;
}

std::uint64_t driver_pool_figure(cudaMemPoolAttr attribute) {
  std::uint64_t value = 1;
  CUDA_OK(cudaMemPoolGetAttribute(default_driver_pool(), attribute, &value));
  return value;
}

// Under the preload the pool must keep its memory, and without it the pool must not.
void ordered_frames(const Arguments& /*arguments*/) {
  const bool is_preloaded = std::getenv("WARMPOOL_SUMMARY") != nullptr;
  for (int life = 0; life < 2; ++life) {
    if (life != 0) CUDA_OK(cudaDeviceReset());
    CUDA_OK(cudaFree(device_block(kKiB)));
    ordered_frame(2 * kGiB);
    say("a block used once has gone back",
        driver_pool_figure(cudaMemPoolAttrReservedMemCurrent) < kGiB);
    for (int round = 0; round < 20; ++round) ordered_frame(10 * kMiB);
    require((driver_pool_figure(cudaMemPoolAttrReservedMemCurrent) != 0) == is_preloaded,
            "only the preload keeps a frame's memory");
    say("the threshold", driver_pool_figure(cudaMemPoolAttrReleaseThreshold));
  }
  std::uint64_t zero = 0;
  SHOW(cudaMemPoolSetAttribute(default_driver_pool(), cudaMemPoolAttrReleaseThreshold, &zero));
  for (int round = 0; round < 20; ++round) ordered_frame(10 * kMiB);
  say("kept at the program's own threshold", driver_pool_figure(cudaMemPoolAttrReservedMemCurrent));
}

// Each way takes 600 MiB twice. The second must fail under a limit of 1 GiB, and only then.
void within_a_limit(const Arguments& /*arguments*/) {
  constexpr std::size_t kBytes = 600 * kMiB;
  const bool is_limited = std::getenv("WARMPOOL_LIMIT") != nullptr;
  const auto expect_refusal = [&](const std::string& way, cudaError_t result) {
    require(result == (is_limited ? cudaErrorMemoryAllocation : cudaSuccess),
            way + " gave " + outcome(result));
    return result == cudaSuccess;
  };
  cudaDeviceProp properties{};
  std::size_t free = 0;
  std::size_t total = 0;
  CUDA_OK(cudaGetDeviceProperties(&properties, 0));
  CUDA_OK(cudaMemGetInfo(&free, &total));
  require((total == kGiB) == is_limited, "cudaMemGetInfo tells the limit");
  require((properties.totalGlobalMem == kGiB) == is_limited, "the properties tell the limit");

  cudaStream_t stream = nullptr;
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
  void* block = nullptr;
  CUDA_OK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  CUDA_OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  CUDA_OK(cudaMallocAsync(&block, kBytes, stream));
  CUDA_OK(cudaMemsetAsync(block, 1, kBytes, stream));
  CUDA_OK(cudaFreeAsync(block, stream));
  CUDA_OK(cudaStreamEndCapture(stream, &graph));
  CUDA_OK(cudaGraphInstantiate(&executable, graph, 0));

  cudaArray_t array = nullptr;
  const cudaChannelFormatDesc format{32, 0, 0, 0, cudaChannelFormatKindFloat};
  const auto take_array = [&] { return cudaMallocArray(&array, &format, 16384, 9600); };
  char* const held = device_block(kBytes);
  if (expect_refusal("an array", take_array())) CUDA_OK(cudaFreeArray(array));
  if (expect_refusal("managed memory", cudaMallocManaged(&block, kBytes))) CUDA_OK(cudaFree(block));
  if (expect_refusal("cudaMallocAsync", cudaMallocAsync(&block, kBytes, stream)))
    CUDA_OK(cudaFreeAsync(block, stream));
  expect_refusal("a graph", cudaGraphLaunch(executable, stream));
  CUDA_OK(cudaFree(held));

  // Each of these needs what the one before it has left cached.
  SHOW(cudaGraphLaunch(executable, stream));
  if (SHOW(cudaMallocAsync(&block, kBytes, stream))) CUDA_OK(cudaFreeAsync(block, stream));
  if (SHOW(take_array())) CUDA_OK(cudaFreeArray(array));
  if (SHOW(cudaMallocManaged(&block, kBytes))) CUDA_OK(cudaFree(block));
  if (SHOW(cudaMalloc(&block, kBytes))) CUDA_OK(cudaFree(block));
  SHOW(cudaDeviceSynchronize());
}

const Program kDriverPoolPrograms[] = {{"ordered-frames", ordered_frames},
                                       {"within-a-limit", within_a_limit}};

}  // namespace
}  // namespace warmpool::gpu
