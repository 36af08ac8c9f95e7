// What the simulated driver cannot show: nvcc's view of the headers, and the real runtime's errors.
#include <vector>

#include "gpu/fixture.hpp"
#include "warmpool/cccl.hpp"
#include "warmpool/pinned_allocator.hpp"
// Last, as users must include it.
#include "warmpool/redirect.h"

#define EXPECT_FAILS_WITH(call, error) \
  EXPECT_EQ(call, error);              \
  EXPECT_EQ(cudaGetLastError(), error)

namespace warmpool::gpu {
namespace {

using Adapters = GpuTest;

TEST_F(Adapters, ResourcesFreeInStreamOrderWithoutWaiting) {
  Pool pool;
  pool.warm_up({16 * kMiB, 16 * kMiB});
  const DeviceResource resource(pool);
  Gate gate;
  gate.hold(stream());
  for (Seed seed = 0; seed < 4; ++seed) {
    std::vector<char, PinnedAllocator<char>> host(kMiB, PinnedAllocator<char>(stream(), pool));
    const Block block{resource.allocate(stream(), kMiB), kMiB};
    fill(block, seed, stream());
    copy(block, host.data(), stream());
    verify({host.data(), kMiB}, seed, stream());
    resource.deallocate(stream(), block.data, kMiB);
  }
  EXPECT_TRUE(gate.open());
  EXPECT_TRUE(gives_everything_back(pool));
}

TEST_F(Adapters, RedirectedCallsUseThePoolAndPassCudasPointersOn) {
  float* device = nullptr;
  float* pinned = nullptr;
  CUDA_OK(cudaMalloc(&device, kMiB));
  CUDA_OK(cudaMallocHost(&pinned, kMiB));
  EXPECT_TRUE(default_pool().owns(device));
  EXPECT_TRUE(default_pool().owns_pinned(pinned));
  fill({device, kMiB}, 1, stream());
  CUDA_OK(cudaMemcpyAsync(pinned, device, kMiB, cudaMemcpyDefault, stream()));
  verify({pinned, kMiB}, 1, stream());
  EXPECT_EQ(cudaFree(device), cudaSuccess);
  EXPECT_EQ(cudaFreeHost(pinned), cudaSuccess);

  void* foreign = nullptr;
  CUDA_OK(cudaMallocManaged(&foreign, kMiB, cudaMemAttachHost));
  EXPECT_EQ(cudaFree(foreign), cudaSuccess);
  CUDA_OK(cudaMallocAsync(&foreign, kMiB, stream()));
  EXPECT_EQ(cudaFreeAsync(foreign, stream()), cudaSuccess);
  EXPECT_EQ(cudaGetLastError(), cudaSuccess);
}

TEST_F(Adapters, RedirectedPitchedBlocksHaveCudasShapeAndTakeItsCopies) {
  const cudaExtent extent{1000, 30, 7};
  cudaPitchedPtr volume{};
  CUDA_OK(cudaMalloc3D(&volume, extent));
  EXPECT_TRUE(default_pool().owns(volume.ptr));
  CUDA_OK(cudaMemset3D(volume, 7, extent));
  char* plane = nullptr;
  std::size_t pitch = 0;
  CUDA_OK(cudaMallocPitch(&plane, &pitch, 1000, 210));
  EXPECT_TRUE(default_pool().owns(plane));
  CUDA_OK(cudaMemcpy2D(plane, pitch, volume.ptr, volume.pitch, 1000, 210, cudaMemcpyDefault));
  std::vector<char> host(1000 * 210);
  CUDA_OK(cudaMemcpy2D(host.data(), 1000, plane, pitch, 1000, 210, cudaMemcpyDefault));
  EXPECT_TRUE(host == std::vector<char>(host.size(), 7));
  EXPECT_EQ(cudaFree(plane), cudaSuccess);
  EXPECT_EQ(cudaFree(volume.ptr), cudaSuccess);
}

TEST_F(Adapters, ARedirectedManagedBlockIsAttachedByItsLengthAndFreedOnce) {
  for (const std::size_t bytes : {std::size_t{1000}, 3 * kMiB + 8}) {
    char* block = nullptr;
    CUDA_OK(cudaMallocManaged(&block, bytes));
    EXPECT_EQ(warmpool_managed_owns(block), 1);
    CUDA_OK(cudaStreamAttachMemAsync(stream(), block, bytes));
    CUDA_OK(cudaMemsetAsync(block, 7, bytes, stream()));
    CUDA_OK(cudaStreamSynchronize(stream()));
    EXPECT_EQ(block[bytes - 1], 7);
    EXPECT_EQ(cudaFree(block), cudaSuccess);
    EXPECT_FAILS_WITH(cudaFree(block), cudaErrorInvalidValue);
  }
}

TEST_F(Adapters, ARedirectedFailureSetsTheRuntimesLastError) {
  void* block = nullptr;
  EXPECT_FAILS_WITH(cudaMalloc(&block, std::size_t{1} << 45), cudaErrorMemoryAllocation);
  EXPECT_FAILS_WITH(cudaHostAlloc(&block, kMiB, 0x100), cudaErrorInvalidValue);
  CUDA_OK(cudaMalloc(&block, kMiB));
  EXPECT_EQ(cudaFree(block), cudaSuccess);
  EXPECT_FAILS_WITH(cudaFree(block), cudaErrorInvalidValue);
}

}  // namespace
}  // namespace warmpool::gpu
