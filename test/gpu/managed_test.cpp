// Managed memory. No test here asks the card for more than a few hundred MiB of it.
#include "gpu/fixture.hpp"
#include "gpu/host_pattern.hpp"

namespace warmpool::gpu {
namespace {

using Managed = GpuTest;

int range_value(cudaMemRangeAttribute attribute, const void* block, std::size_t bytes) {
  int value = 99;
  CUDA_OK(cudaMemRangeGetAttribute(&value, sizeof value, attribute, block, bytes));
  return value;
}

void advise(const void* block, std::size_t bytes, cudaMemoryAdvise advice) {
#if CUDART_VERSION >= 13000
  CUDA_OK(cudaMemAdvise(block, bytes, advice, {cudaMemLocationTypeDevice, 0}));
#else
  CUDA_OK(cudaMemAdvise(block, bytes, advice, 0));
#endif
}

TEST_F(Managed, TheHostsWritesToANewBlockNeverReachKernelsInFlight) {
  Pool pool;
  for (const std::size_t bytes : kSizes) {
    for (Seed seed = 0; seed < 60; ++seed) {
      const Block block{pool.allocate_managed(bytes), bytes};
      fill_on_host(block, seed);
      delay(200, stream());
      verify(block, seed, stream());
      pool.deallocate_managed(block.data, stream());
    }
  }
  EXPECT_GT(pool.trim_managed(), 0U);
  EXPECT_EQ(pool.managed_stats().reserved_bytes, 0U);
}

TEST_F(Managed, AFreeOnAStreamAndTheNextAllocationDoNotWait) {
  Pool pool;
  pool.warm_up({.managed_blocks = {{kMiB, 4}}});
  Gate gate;
  gate.hold(stream());
  for (Seed seed = 0; seed < 4; ++seed) {
    ManagedBuffer<char> buffer(kMiB, stream(), pool);
    fill_on_host({buffer.data(), kMiB}, seed);
    verify({buffer.data(), kMiB}, seed, stream());
  }
  EXPECT_TRUE(gate.open());
}

TEST_F(Managed, AReusedBlockHasNoAdviceAndCanBeAttachedAgain) {
  Pool pool;
  const Block block{pool.allocate_managed(4 * kMiB), 4 * kMiB};
  for (const auto advice : {cudaMemAdviseSetReadMostly, cudaMemAdviseSetPreferredLocation,
                            cudaMemAdviseSetAccessedBy}) {
    advise(block.data, kMiB, advice);
  }
  CUDA_OK(cudaStreamAttachMemAsync(stream(), block.data));
  pool.deallocate_managed(block.data);
  ASSERT_EQ(pool.allocate_managed(block.bytes), block.data);
  EXPECT_EQ(range_value(cudaMemRangeAttributeReadMostly, block.data, kMiB), 0);
  EXPECT_EQ(range_value(cudaMemRangeAttributePreferredLocation, block.data, kMiB),
            cudaInvalidDeviceId);
  EXPECT_EQ(range_value(cudaMemRangeAttributeAccessedBy, block.data, kMiB), cudaInvalidDeviceId);
  fill(block, 3, cudaStreamPerThread);
  CUDA_OK(cudaStreamSynchronize(cudaStreamPerThread));
  EXPECT_TRUE(holds_on_host(block, 3));
  CUDA_OK(cudaStreamAttachMemAsync(stream(), block.data));
}

TEST_F(Managed, APrefetchMovesTheBlockAndBreaksNoCapture) {
  Pool pool;
  void* const moved = pool.allocate_managed(kMiB, PrefetchOn(stream()));
  CUDA_OK(cudaStreamSynchronize(stream()));
  EXPECT_EQ(range_value(cudaMemRangeAttributeLastPrefetchLocation, moved, kMiB), 0);
  pool.deallocate_managed(moved);

  CUDA_OK(cudaStreamBeginCapture(stream(), cudaStreamCaptureModeGlobal));
  for (const std::size_t bytes : {kMiB, 3 * kMiB}) {
    ManagedBuffer<char> buffer(bytes, PrefetchOn(stream()), pool);
    fill({buffer.data(), bytes}, 1, stream());
  }
  cudaGraph_t graph = nullptr;
  CUDA_OK(cudaStreamEndCapture(stream(), &graph));
  EXPECT_EQ(pool.managed_stats().graph_bytes, 4 * kMiB);
  CUDA_OK(cudaGraphDestroy(graph));
}

TEST_F(Managed, ItsOwnLimitHoldsAndTheDevicesDoesNot) {
  Settings settings;
  settings.limit = 8 * kMiB;
  settings.managed_limit = 64 * kMiB;
  settings.snapshot_on_oom = "off";
  Pool pool(settings);
  for (const std::size_t bytes : {40 * kMiB, 60 * kMiB, 30 * kMiB}) {
    const Block block{pool.allocate_managed(bytes), bytes};
    fill(block, bytes, stream());
    verify(block, bytes, stream());
    EXPECT_EQ(pool.allocate_managed(40 * kMiB, std::nothrow), nullptr);
    pool.deallocate_managed(block.data, stream());
  }
  EXPECT_LE(pool.managed_stats().peak_reserved_bytes, 64 * kMiB);
}

}  // namespace
}  // namespace warmpool::gpu
