// What the pool's calls wait for, and what they do not.
#include "gpu/driver_call.hpp"
#include "gpu/fixture.hpp"

namespace warmpool::gpu {
namespace {

class Waits : public BackingTest {
 protected:
  [[nodiscard]] static Settings limited() {
    Settings all = settings();
    all.limit = 512 * kMiB;
    return all;
  }

  // Whether a new stream gets the block while an unrelated kernel waits for the host.
  [[nodiscard]] bool passes_an_unrelated_kernel(Pool& pool, std::size_t bytes) const {
    const OwnedStream busy = make_stream();
    const OwnedStream asker = make_stream();
    Gate gate;
    CUDA_OK(cudaStreamSynchronize(stream()));
    gate.hold(busy.get());
    static_cast<void>(pool.allocate(bytes, asker.get()));
    return gate.open();
  }
};

TEST_P(Waits, NearTheLimitAnAllocationPassesAnUnrelatedKernel) {
  Pool pool(limited());
  static_cast<void>(pool.allocate(448 * kMiB, stream()));
  for (int i = 0; i < 2000; ++i) pool.deallocate(pool.allocate(16 * kMiB, stream()), stream());
  EXPECT_TRUE(passes_an_unrelated_kernel(pool, 64 * kMiB));
}

TEST_P(Waits, AnAttachedStreamsMemoryIsHadWithoutAWaitForTheDevice) {
  Pool pool(limited());
  const Attachment attached = pool.attach(stream());
  for (int i = 0; i < 2000; ++i) pool.deallocate(pool.allocate(16 * kMiB, attached), attached);
  ASSERT_NE(pool.stats().unfenced_bytes, 0U);
  EXPECT_TRUE(passes_an_unrelated_kernel(pool, 512 * kMiB));
}

#if CUDA_VERSION >= 12050
#define GREEN_OK(call, ...) \
  ASSERT_EQ(driver_call<decltype(&call)>(#call)(__VA_ARGS__), CUDA_SUCCESS)

TEST_P(Waits, APlainFreeAndATrimWaitForAGreenContextsKernels) {
  CUdevResource all{};
  CUdevResource part{};
  unsigned parts = 1;
  CUdevResourceDesc description = nullptr;
  CUgreenCtx green = nullptr;
  CUstream theirs = nullptr;
  GREEN_OK(cuDeviceGetDevResource, 0, &all, CU_DEV_RESOURCE_TYPE_SM);
  GREEN_OK(cuDevSmResourceSplitByCount, &part, &parts, &all, nullptr, 0, 8);
  GREEN_OK(cuDevResourceGenerateDesc, &description, &part, 1);
  GREEN_OK(cuGreenCtxCreate, &green, description, 0, CU_GREEN_CTX_DEFAULT_STREAM);
  GREEN_OK(cuGreenCtxStreamCreate, &theirs, green, CU_STREAM_NON_BLOCKING, 0);
  {
    Pool pool(settings());
    pool.deallocate(pool.allocate(1));
    for (const bool on_stream : {false, true}) {
      const Block block = take(pool, 16 * kMiB, theirs);
      delay(100'000, theirs);
      fill(block, 1, theirs);
      verify(block, 1, theirs);
      ASSERT_EQ(cudaStreamQuery(theirs), cudaErrorNotReady);
      if (on_stream) {
        pool.deallocate(block.data, theirs);
        EXPECT_GE(pool.trim(), 16 * kMiB);
      } else {
        pool.deallocate(block.data);
      }
      EXPECT_EQ(cudaStreamQuery(theirs), cudaSuccess) << "on a stream: " << on_stream;
    }
  }
  CUDA_OK(cudaStreamDestroy(theirs));
  GREEN_OK(cuGreenCtxDestroy, green);
}
#endif

ON_BOTH_BACKINGS(Waits);

}  // namespace
}  // namespace warmpool::gpu
