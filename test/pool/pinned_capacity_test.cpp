// How much is pinned, and where it comes from.
#include "pool/fixture.hpp"

namespace warmpool {
namespace {

class PinnedCapacity : public PoolTest {
 protected:
  // The simulated driver's own allocations cost no memory until they are written.
  void without_registration() { boot({.host_register = false}); }
  Bytes reserved() { return pool().pinned_stats().reserved_bytes; }
};

TEST_F(PinnedCapacity, RequestsJustOverAPowerOfTwoDoNotDoubleIt) {
  for (const Bytes bytes : {33 * kMiB, 16 * kMiB + 1, 2 * kMiB + 1, kMiB + 1}) {
    without_registration();
    for (int i = 0; i < 100; ++i) static_cast<void>(pool().allocate_pinned(bytes));
    EXPECT_LE(sim::resources().pinned_bytes, bytes * 105) << bytes;
  }
  boot({});
  for (int i = 0; i < 10'000; ++i) static_cast<void>(pool().allocate_pinned(4097));
  EXPECT_LE(reserved(), 4097U * 12'000);
}

TEST_F(PinnedCapacity, ItGrowsByRegisteringItsOwnMemory) {
  busy_pinned_block(9 * kMiB + 1, stream);
  EXPECT_EQ(sim::resources().registered_bytes, reserved());
  EXPECT_LE(reserved(), 9 * kMiB + 64 * kKiB);
  EXPECT_EQ(sim::calls("cuMemHostAlloc"), 0U);
}

TEST_F(PinnedCapacity, ARefusedRegistrationFallsBackToTheDriver) {
  sim::fail("cuMemHostRegister", CUDA_ERROR_OUT_OF_MEMORY);
  busy_pinned_block(4 * kMiB, stream);
  EXPECT_EQ(sim::resources().registered_bytes, 0U);
  busy_pinned_block(4 * kMiB, stream);
  EXPECT_EQ(sim::resources().registered_bytes, 4 * kMiB);

  sim::fail("cuMemHostRegister", CUDA_ERROR_NOT_SUPPORTED);
  busy_pinned_block(4 * kMiB, stream);
  busy_pinned_block(4 * kMiB, stream);
  EXPECT_EQ(sim::calls("cuMemHostRegister"), 3U);

  sim::fail("cuMemHostAlloc", CUDA_ERROR_OUT_OF_MEMORY, 0, 1000);
  EXPECT_OUT_OF_MEMORY(pool().allocate_pinned(4 * kMiB), "the driver refused");
  EXPECT_EQ(reserved(), 16 * kMiB);
}

TEST_F(PinnedCapacity, NoBlockLiesAcrossTwoSlabs) {
  for (const bool registers : {true, false}) {
    boot({.host_register = registers});
    std::vector<void*> blocks(6);
    for (void*& block : blocks) block = pool().allocate_pinned(2 * kMiB);
    for (void* block : blocks) pool().deallocate_pinned(block);
    void* const large = pool().allocate_pinned(4 * kMiB);
    EXPECT_OK(
        cuMemcpyHtoDAsync(number(address_of(pool().allocate(4 * kMiB))), large, 4 * kMiB, stream));
  }
}

TEST_F(PinnedCapacity, AtTheLimitARequestWaitsForFreesInFlight) {
  settings.pinned_limit = 8 * kMiB;
  for (int i = 0; i < 50; ++i) use_and_free_pinned(4 * kMiB, i % 3 == 0 ? other : stream);
  EXPECT_EQ(pool().pinned_stats().peak_reserved_bytes, 8 * kMiB);
  EXPECT_EQ(pool().stats().reserved_bytes, 0U);
}

TEST_F(PinnedCapacity, AtTheLimitFreeSlabsOfOtherSizesAndKindsMakeRoom) {
  settings.pinned_limit = 16 * kMiB;
  for (const Bytes bytes : {512UL, 16 * kKiB, 256 * kKiB, 3 * kMiB, 5 * kMiB}) {
    for (int i = 0; i < 50; ++i) use_and_free_pinned(bytes, stream);
  }
  use_and_free_pinned(16 * kMiB, other);
  use_and_free_pinned(16 * kMiB, other, CU_MEMHOSTALLOC_WRITECOMBINED);
  use_and_free_pinned(512, other);
  EXPECT_LE(reserved(), 16 * kMiB);
}

TEST_F(PinnedCapacity, TheErrorSaysWhereTheMemoryIsAndThePoolStaysUsable) {
  settings.pinned_limit = 16 * kMiB;
  void* const block = pool().allocate_pinned(10 * kMiB);
  EXPECT_OUT_OF_MEMORY(pool().allocate_pinned(8 * kMiB),
                       "8.0 MiB of pinned memory: the limit is 16.0 MiB and 10.0 MiB is live");
  EXPECT_OUT_OF_MEMORY(pool().allocate_pinned(8 * kMiB), "WARMPOOL_PINNED_LIMIT");
  EXPECT_OUT_OF_MEMORY(pool().allocate_pinned(8 * kMiB, CU_MEMHOSTALLOC_WRITECOMBINED),
                       "the limit is 16.0 MiB and 10.0 MiB is live");
  pool().deallocate_pinned(block, stream);
  EXPECT_NE(pool().allocate_pinned(16 * kMiB), nullptr);
}

TEST_F(PinnedCapacity, ALoweredLimitTrimsAndARemovedOneAllowsMore) {
  void* const kept = pool().allocate_pinned(4 * kMiB);
  use_and_free_pinned(8 * kMiB, stream);
  pool().set_pinned_limit(2 * kMiB);
  EXPECT_EQ(reserved(), 4 * kMiB);
  EXPECT_OUT_OF_MEMORY(pool().allocate_pinned(512), "the limit is 2.0 MiB");
  pool().deallocate_pinned(kept);
  EXPECT_EQ(reserved(), 0U);
  pool().set_pinned_limit(std::nullopt);
  EXPECT_NE(pool().allocate_pinned(8 * kMiB), nullptr);
  EXPECT_REFUSED(pool().set_pinned_limit(0), "pinned-limit");
}

TEST_F(PinnedCapacity, TrimWaitsForCopiesAndLeavesSlabsWithALiveBlock) {
  void* const kept = pool().allocate_pinned(512);
  for (const Bytes bytes : kSizes) use_and_free_pinned(bytes, stream);
  use_and_free_pinned(4 * kMiB, stream, CU_MEMHOSTALLOC_WRITECOMBINED);
  EXPECT_EQ(pool().trim(), 0U);
  const Bytes before = reserved();
  EXPECT_EQ(pool().trim_pinned(before), 0U);
  EXPECT_EQ(pool().trim_pinned(), before - 2 * kMiB);
  pool().deallocate_pinned(kept);
  pool().trim_pinned();
  EXPECT_EQ(sim::resources().pinned_bytes, 0U);
}

TEST_F(PinnedCapacity, EverLargerRequestsDoNotLeaveEverySlabBehind) {
  without_registration();
  for (Bytes bytes = 50 * kMiB; bytes <= 200 * kMiB; bytes += kMiB) {
    pool().deallocate_pinned(pool().allocate_pinned(bytes));
  }
  EXPECT_LE(pool().pinned_stats().peak_reserved_bytes, 700 * kMiB);
}

TEST_F(PinnedCapacity, TheLimitHoldsForWhatTheDriverAllocatesToo) {
  settings.pinned_limit = 16 * kMiB;
  for (const Bytes bytes : {kMiB + 1, 100 * kKiB}) {
    without_registration();
    while (pool().allocate_pinned(bytes, std::nothrow) != nullptr) {
    }
    EXPECT_GE(pool().pinned_stats().live_bytes, 8 * kMiB);
    EXPECT_LE(sim::resources().pinned_bytes, 17 * kMiB);
  }
}

TEST_F(PinnedCapacity, TheOtherKindGivesWayAfterAResetButNotToAHopelessRequest) {
  settings.pinned_limit = 32 * kMiB;
  pool().warm_up({0, 16 * kMiB});
  const Bytes warm = reserved();
  EXPECT_EQ(pool().allocate_pinned(64 * kMiB, CU_MEMHOSTALLOC_WRITECOMBINED, std::nothrow),
            nullptr);
  EXPECT_EQ(reserved(), warm);
  EXPECT_NE(pool().allocate_pinned(32 * kMiB, CU_MEMHOSTALLOC_WRITECOMBINED), nullptr);
  EXPECT_OK(cuDevicePrimaryCtxReset(0));
  EXPECT_NE(pool().allocate_pinned(32 * kMiB), nullptr);
}

TEST_F(PinnedCapacity, SlabsThatAStallOnceNeededAreNoHoard) {
  without_registration();
  for (int i = 0; i < 30; ++i) use_and_free_pinned(10 * kMiB, new_stream());
  sim::finish_all();
  EXPECT_NE(pool().allocate_pinned(12 * kMiB), nullptr);
  EXPECT_EQ(sim::calls("cuMemFreeHost"), 0U);
}

TEST_F(PinnedCapacity, FullDevicesStopNeitherPinningNorAWaitingFree) {
  boot({.device_bytes = 8 * kMiB});
  new_block(8 * kMiB);
  enter_device(1);
  const CUdeviceptr theirs = new_block(8 * kMiB);
  CUstream remote = new_stream();
  for (CUstream on : {stream, remote, stream})
    pool().deallocate_pinned(busy_pinned_block(4096, on));
  busy_pinned_block(4096, remote);
  destroy_pool();
  EXPECT_EQ(sim::resources().pinned_bytes, 0U);
  EXPECT_OK(cuMemFree(theirs));
  EXPECT_OK(cuDevicePrimaryCtxReset(0));
}

TEST_F(PinnedCapacity, TryNeitherGrowsNorWaits) {
  EXPECT_EQ(pool().try_allocate_pinned(4096), nullptr);
  void* const block = use_and_free_pinned(4 * kMiB, stream);
  EXPECT_EQ(pool().try_allocate_pinned(4 * kMiB), nullptr);
  sim::finish(stream);
  EXPECT_EQ(pool().try_allocate_pinned(4 * kMiB), block);
  EXPECT_EQ(pool().pinned_stats().driver_allocations, 1U);
  EXPECT_EQ(pool().pinned_stats().context_waits, 0U);
}

TEST_F(PinnedCapacity, BatchingNeverUsesUpAWarmPool) {
  pool().warm_up({0, 16 * kMiB});
  for (int i = 0; i < 20'000; ++i) {
    void* const block = pool().try_allocate_pinned(i % 2 == 0 ? 2 * kMiB : 64 * kKiB);
    ASSERT_NE(block, nullptr) << i;
    pool().deallocate_pinned(block, stream);
  }
}

TEST_F(PinnedCapacity, BlocksThatStayDoNotEachSplitTheSlabOfOneThatRecurs) {
  for (const Bytes staying : {2 * kMiB, 20 * kMiB}) {
    for (const bool on_stream : {false, true}) {
      without_registration();
      for (int round = 0; round < 8; ++round) {
        void* large = pool().allocate_pinned(200 * kMiB);
        on_stream ? pool().deallocate_pinned(large, stream) : pool().deallocate_pinned(large);
        sim::finish_all();
        static_cast<void>(pool().allocate_pinned(staying));
      }
      EXPECT_LE(reserved(), 410 * kMiB) << staying << ' ' << on_stream;
    }
  }
}

}  // namespace
}  // namespace warmpool
