#include "warmpool/redirect_thrust.hpp"
// The header above comes first, as users must include it.
#include "adapters/fixture.hpp"
#include "adapters/thrust_blocks.hpp"

namespace warmpool {
namespace {

class RedirectedThrust : public AdapterTest {
 protected:
  void TearDown() override {
    EXPECT_EQ(default_pool().stats().live_blocks, 0U);
    EXPECT_EQ(default_pool().managed_stats().live_blocks, 0U);
    EXPECT_EQ(default_pool().pinned_stats().live_blocks, 0U);
    AdapterTest::TearDown();
  }
};

TEST_F(RedirectedThrust, OnlyTheFileWithTheHeaderUsesThePool) {
  const PooledBlocks here = pooled_blocks();
  EXPECT_TRUE(here.vector && here.managed && here.pinned && here.temporary);
  const PooledBlocks plain = pooled_blocks_of_plain_thrust();
  EXPECT_FALSE(plain.vector || plain.managed || plain.pinned || plain.temporary);
}

TEST_F(RedirectedThrust, PoliciesOnAStreamUseThePool) {
  EXPECT_TRUE(has_pooled_temporaries(thrust::cuda::par.on(stream)));
  EXPECT_TRUE(has_pooled_temporaries(thrust::cuda::par_nosync.on(stream)));
}

TEST_F(RedirectedThrust, ThrustAndTheFileFreeEachOthersBlocks) {
  EXPECT_EQ(cudaFree(thrust::malloc(thrust::cuda::par, 512).get()), cudaSuccess);
  const sim::Resources before = sim::resources();
  void* block = nullptr;
  ASSERT_EQ(cudaMalloc(&block, kLarge), cudaSuccess);
  EXPECT_EQ(warmpool_contains(block), 0);
  thrust::free(thrust::cuda::par, thrust::device_ptr<void>(block));
  EXPECT_EQ(sim::resources().device_bytes, before.device_bytes);
}

}  // namespace
}  // namespace warmpool
