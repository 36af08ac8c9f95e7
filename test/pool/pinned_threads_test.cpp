#include "pool/fixture.hpp"
#include "pool/graph.hpp"
#include "pool/threads.hpp"

namespace warmpool {
namespace {

using PinnedThreads = PoolTest;

TEST_F(PinnedThreads, GrowingAndFreeingOnAStreamDoNotWaitForAKernel) {
  const Stall stall(stream);
  EXPECT_TRUE(stall.lets_through([&] {
    for (int i = 0; i < 100; ++i)
      use_and_free_pinned(kSizes.at(static_cast<unsigned>(i) % 3), stream);
  }));
}

// A wait keeps the gate closed, so no event is recorded at all.
TEST_F(PinnedThreads, WaitsThatLeaveNoGapForAFenceDoNotMakeItGrow) {
  boot({.host_register = false});
  pool().deallocate_pinned(pool().allocate_pinned(10 * kMiB));
  for (int i = 0; i < 50; ++i) {
    {
      const WaitGate::Closed no_fences(WaitGate::of_device(0));
      use_and_free_pinned(10 * kMiB, stream);
    }
    pool().deallocate(pool().allocate(512));
  }
  EXPECT_EQ(pool().pinned_stats().reserved_bytes, 10 * kMiB);
}

TEST_F(PinnedThreads, NoCallBreaksAnotherThreadsCapture) {
  for (const bool registers : {true, false}) {
    boot({.host_register = registers});
    const Graph graph(stream, [&] {
      on_another_thread([&] {
        pool().warm_up({0, 4 * kMiB});
        use_and_free_pinned(8 * kMiB, other);
        pool().deallocate_pinned(busy_pinned_block(4096, other));
        EXPECT_GT(pool().trim_pinned(), 0U);
      });
    });
  }
}

TEST_F(PinnedThreads, OneAllocatesAndAnotherFreesAndNothingPilesUp) {
  finish_work_when_polled();
  for (int round = 0; round < 200; ++round) {
    std::vector<void*> blocks(20);
    for (void*& block : blocks) block = busy_pinned_block(200 * kKiB, stream);
    on_another_thread([&] {
      for (void* block : blocks) pool().deallocate_pinned(block, stream);
    });
  }
  EXPECT_LE(pool().pinned_stats().reserved_bytes, 80 * kMiB);
}

}  // namespace
}  // namespace warmpool
