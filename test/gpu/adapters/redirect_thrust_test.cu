#include "warmpool/redirect_thrust.hpp"
// The header above comes first, as users must include it.
#include <thrust/device_vector.h>
#include <thrust/reduce.h>
#include <thrust/universal_vector.h>

#include "gpu/fixture.hpp"
#include "warmpool/thrust.hpp"
// Last, as users must include it.
#include "warmpool/redirect.h"

bool plain_thrust_sums_without_the_pool(int count);

namespace warmpool::gpu {
namespace {

using RedirectedThrust = GpuTest;

constexpr int kCount = 1 << 20;

template <typename Policy>
bool sums_with_a_pooled_temporary(const Policy& policy, thrust::device_vector<int>& ones) {
  const auto before = default_pool().stats().allocations;
  return thrust::reduce(policy, ones.begin(), ones.end()) == kCount &&
         default_pool().stats().allocations > before;
}

TEST_F(RedirectedThrust, VectorsAndTemporariesUseThePoolBesideAFileOfPlainThrust) {
  {
    thrust::device_vector<int> ones(kCount, 1);
    CUDA_OK(cudaDeviceSynchronize());
    EXPECT_EQ(warmpool_owns(ones.data().get()), 1);
    EXPECT_TRUE(sums_with_a_pooled_temporary(thrust::device, ones));
    EXPECT_TRUE(sums_with_a_pooled_temporary(thrust::cuda::par_nosync.on(stream()), ones));
    const auto before = default_pool().stats().allocations;
    EXPECT_TRUE(plain_thrust_sums_without_the_pool(kCount));
    EXPECT_EQ(default_pool().stats().allocations, before);

    thrust::universal_vector<int> managed(kCount, 2);
    CUDA_OK(cudaDeviceSynchronize());
    EXPECT_EQ(warmpool_managed_owns(managed.data().get()), 1);
    EXPECT_EQ(managed.data().get()[kCount - 1], 2);
  }
  EXPECT_EQ(default_pool().stats().live_blocks, 0U);
  EXPECT_EQ(default_pool().managed_stats().live_blocks, 0U);
}

}  // namespace
}  // namespace warmpool::gpu
