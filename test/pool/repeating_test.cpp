// See Note [Repeating addresses].
#include <random>

#include "pool/fixture.hpp"

namespace warmpool {
namespace {

class RepeatedCalls : public PoolTest {
 protected:
  // Like one request to a model: each layer makes temporaries and adds to a cache, which is freed
  // at the end. Gives the cache's addresses.
  std::vector<void*> run_round(unsigned seed) {
    std::mt19937 random(seed);
    std::vector<void*> cache;
    for (int layer = 0; layer < 24; ++layer) {
      std::array<void*, 6> temporaries{};
      for (void*& block : temporaries) block = pool().allocate(Bytes{512} << random() % 14, stream);
      for (const Bytes size : {256 * kKiB, 256 * kKiB, Bytes{8}}) {
        cache.push_back(pool().allocate(size, stream));
      }
      for (void* block : temporaries) pool().deallocate(block, stream);
    }
    for (void* block : cache) pool().deallocate(block, stream);
    return cache;
  }
};

TEST_F(RepeatedCalls, GetTheSameAddressesOncePytorchUsesThePool) {
  for (unsigned seed = 0; seed < 20; ++seed) {
    destroy_pool();
    run_round(seed);
    detail::LocalPool::of(pool()).device_memory().repeat_addresses();
    run_round(seed);
    const std::vector<void*> first = run_round(seed);
    for (int round = 0; round < 4; ++round) ASSERT_EQ(run_round(seed), first) << "seed " << seed;
  }
}

}  // namespace
}  // namespace warmpool
