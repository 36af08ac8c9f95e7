// The bound on reserved memory, and the waits that keep it.
#include "pool/fixture.hpp"
#include "pool/threads.hpp"

namespace warmpool {
namespace {

constexpr Bytes kFrame = 64 * kMiB;

Bytes bound_of(const Stats& stats) { return 2 * stats.peak_live_bytes + 256 * kMiB; }

class Bound : public BackingTest {
 protected:
  // Allocated on `stream` and freed on `other`, with work on both.
  void pass_frame(Bytes bytes = kFrame) {
    void* frame = busy_block(bytes, stream);
    order(stream, other);
    sim::use(other, frame, bytes);
    pool().deallocate(frame, other);
  }

  void expect_bounded() {
    const Stats stats = pool().stats();
    EXPECT_LE(stats.peak_reserved_bytes, bound_of(stats));
  }
};
ON_BOTH_BACKINGS(Bound);

TEST_P(Bound, AHostThatRunsAheadReusesFramesInFlight) {
  for (int i = 0; i < 100; ++i) pass_frame();
  expect_bounded();
  EXPECT_EQ(pool().stats().context_waits, 0U);
}

TEST_P(Bound, SoDoesOneThatRecordsUses) {
  for (int i = 0; i < 100; ++i) {
    void* frame = busy_block(kFrame, stream);
    order(stream, other);
    sim::use(other, frame, kFrame);
    pool().record_use(frame, other);
    pool().deallocate(frame, stream);
  }
  expect_bounded();
}

TEST_P(Bound, GivesWayToAKernelThatWaitsForTheHost) {
  const Stall stall(other);
  EXPECT_TRUE(stall.lets_through([&] {
    for (int i = 0; i < 40; ++i) pass_frame();
    // The allocating stream must not have been ordered behind the kernel either.
    EXPECT_OK(cuStreamSynchronize(stream));
  }));
  EXPECT_GE(pool().stats().peak_reserved_bytes, 40 * kFrame);
}

TEST_P(Bound, NeverMakesTryAllocateWait) {
  for (int i = 0; i < 3; ++i) pass_frame();  // With one more, `allocate` would wait.
  const std::uint64_t queries = sim::calls("cuEventQuery");
  EXPECT_EQ(pool().try_allocate(kFrame, stream), nullptr);
  EXPECT_LE(sim::calls("cuEventQuery") - queries, 2 * FenceQueue::kMostFences);
}

TEST_P(Bound, HoldsForBlocksThatKeepGrowing) {
  for (Bytes bytes = kFrame; bytes < 2 * kGiB; bytes += bytes / 5) {
    pass_frame(round_up(bytes, kUnit));
    sim::finish_all();
  }
  expect_bounded();
}

TEST_P(Bound, DeadStreamsLeaveALeaseForOneThatLasts) {
  for (int request = 0; request < 40; ++request) {
    CUstream brief = new_stream();
    for (int i = 0; i < 300; ++i) pool().deallocate(pool().allocate(kFrame / 4, brief), brief);
    EXPECT_OK(cuStreamDestroy(brief));
  }
  expect_bounded();
  const auto fences_in_a_round = [&] {
    const std::uint64_t before = pool().stats().fences;
    for (int i = 0; i < 5000; ++i) pool().deallocate(pool().allocate(kFrame / 4, stream), stream);
    return pool().stats().fences - before;
  };
  fences_in_a_round();
  EXPECT_EQ(fences_in_a_round(), 0U);
  EXPECT_EQ(pool().stats().context_waits, 0U);
}

TEST_P(Bound, AnIdleThreadsCacheGoesBackToItsStream) {
  std::promise<void> done;
  std::promise<void*> cached;
  const auto idle = start([&] {
    earn_lease(stream, kMiB);
    cached.set_value(use_and_free(kMiB, stream));
    done.get_future().wait();
  });
  void* const block = cached.get_future().get();
  // Streams in probation fence each free, and the budget is shared out after so many fences.
  for (int i = 0; i < 20; ++i) {
    CUstream young = new_stream();
    for (int k = 0; k < 30; ++k) use_and_free(512, young);
  }
  EXPECT_THAT((std::array{busy_block(kMiB, stream), busy_block(kMiB, stream)}),
              testing::Contains(block));
  done.set_value();
}

TEST_P(Bound, ABusyStreamLendsOnlyFinishedMemory) {
  settings.limit = 4 * kFrame;
  std::promise<void> done;
  std::promise<void*> freed;
  const auto busy = start([&] {
    busy_block(kFrame, stream);
    void* early = busy_block(kFrame, stream);
    busy_block(kFrame, stream);
    void* late = busy_block(kFrame, stream);
    pool().deallocate(early, stream);
    sim::finish(stream);
    sim::use(stream, late, kFrame);
    pool().deallocate(late, stream);
    freed.set_value(early);
    done.get_future().wait();
  });
  void* const early = freed.get_future().get();
  EXPECT_EQ(pool().try_allocate(kFrame, other), early);
  EXPECT_EQ(pool().try_allocate(kFrame, other), nullptr);
  done.set_value();
}

TEST_F(PoolTest, ThreadsThatGrowInTurnEachGetAdjacentAddresses) {
  std::array<std::vector<char*>, 2> blocks;
  use_and_free(512, stream);
  for (int round = 0; round < 4; ++round) {
    on_another_thread([&] {
      for (const std::size_t i : {0U, 1U}) {
        blocks[i].push_back(static_cast<char*>(pool().allocate(4 * kMiB, i == 0 ? stream : other)));
      }
    });
  }
  for (const std::vector<char*>& own : blocks) EXPECT_EQ(own.back() - own.front(), 12 * kMiB);
}

// A wait keeps the gate closed, so no event is recorded at all.
TEST_P(Bound, AnotherPoolsWaitsServeAsFences) {
  Pool neighbour(0, settings);
  pool().warm_up();
  for (int i = 0; i < 20; ++i) {
    {
      const WaitGate::Closed no_fences(WaitGate::of_device(0));
      pass_frame();
    }
    neighbour.deallocate(neighbour.allocate(512));
  }
  EXPECT_EQ(pool().stats().fences, 0U);
  EXPECT_LE(pool().stats().peak_reserved_bytes, kFrame);
}

TEST_P(Bound, FreesThatEachMeetAWaitWhichThenEndsStayInsideIt) {
  for (int i = 0; i < 20; ++i) {
    void* frame = busy_block(kFrame, stream);
    order(stream, other);
    const WaitGate::Closed no_fences(WaitGate::of_device(0));
    pool().deallocate(frame, other);
  }
  expect_bounded();
}

TEST_P(Bound, SoDoThoseOfBlocksThatAnotherStreamHasUsed) {
  for (int i = 0; i < 20; ++i) {
    void* frame = busy_block(kFrame, stream);
    order(stream, other);
    sim::use(other, frame, kFrame);
    pool().record_use(frame, other);
    const WaitGate::Closed no_fences(WaitGate::of_device(0));
    pool().deallocate(frame, stream);
  }
  expect_bounded();
}

TEST_P(Bound, GivesWayToSuchAKernelThoughAnEarlierFreeLostItsFence) {
  CUstream idle = new_stream();
  void* frame = pool().allocate(kFrame, stream);
  {
    const WaitGate::Closed no_fences(WaitGate::of_device(0));
    pool().deallocate(frame, idle);
  }
  const Stall stall(other);
  EXPECT_TRUE(stall.lets_through([&] {
    for (int i = 0; i < 10; ++i) pass_frame();
  }));
}

TEST_P(Bound, GivesWayBesideAWaitForAKernelThatWaitsForTheHost) {
  Pool neighbour(0, settings);
  void* plain = neighbour.allocate(512);
  pool().warm_up();
  const Stall stall(other);
  const auto waiter = start([&] { neighbour.deallocate(plain); });
  await_blocked(1);
  EXPECT_TRUE(stall.lets_through([&] {
    for (int i = 0; i < 10; ++i) pool().deallocate(pool().allocate(kFrame, stream), other);
  }));
}

TEST_P(Bound, AWaitThatBeganBeforeAFreeIsNoFenceForIt) {
  Pool neighbour(0, settings);
  void* plain = neighbour.allocate(512);
  void* frame = pool().allocate(kFrame, stream);
  const Stall stall(other);
  const auto waiter = start([&] { neighbour.deallocate(plain); });
  await_blocked(1);
  sim::use(stream, frame, kFrame);
  pool().deallocate(frame, stream);
  stall.release();
  waiter.wait();
  EXPECT_NE(busy_block(kFrame, other), frame);
}

TEST_F(PoolTest, PinnedFramesOfAHostThatRunsAheadStayInsideTheBound) {
  for (int i = 0; i < 40; ++i) use_and_free_pinned(16 * kMiB, stream);
  EXPECT_LE(pool().pinned_stats().peak_reserved_bytes, bound_of(pool().pinned_stats()));
}

TEST_F(PoolTest, APinnedBufferThatGrowsSlowlyHits) {
  for (Bytes step = 0; step < 100; ++step) {
    use_and_free_pinned(4 * kMiB + step * 8 * kKiB, stream);
    EXPECT_OK(cuStreamSynchronize(stream));
  }
  EXPECT_LE(pool().pinned_stats().driver_allocations, 5U);
}

TEST_F(PoolTest, NoSlabIsUnpinnedBehindAKernelThatWaitsForTheHost) {
  boot({.host_register = false});
  const Stall stall(other);
  EXPECT_TRUE(stall.lets_through([&] {
    for (Bytes bytes = 32 * kMiB; bytes < 400 * kMiB; bytes += bytes / 2) {
      use_and_free_pinned(bytes, stream);
      EXPECT_OK(cuStreamSynchronize(stream));
    }
  }));
  // A free that waits anyway gives the outgrown slabs back.
  ASSERT_GT(pool().pinned_stats().reserved_bytes, bound_of(pool().pinned_stats()));
  pool().deallocate_pinned(pool().allocate_pinned(2 * kMiB));
  EXPECT_LE(pool().pinned_stats().reserved_bytes, bound_of(pool().pinned_stats()));
}

TEST_F(PoolTest, AShortageOutlastsAnyNumberOfStreamsThatFinishOneByOne) {
  constexpr std::size_t kStreams = 100;
  settings.limit = kStreams * 2 * kMiB;
  std::vector<std::pair<CUstream, void*>> blocks(kStreams);
  for (auto& [on, block] : blocks) block = busy_block(2 * kMiB, on = new_stream());
  for (const auto& [on, block] : blocks) pool().deallocate(block, on);
  std::size_t queries = 0;
  sim::on_call("cuEventQuery", [&] {
    if (++queries % (4 * kStreams) == 0 && !blocks.empty()) {
      sim::finish(blocks.back().first);
      blocks.pop_back();
    }
  });
  busy_block(180 * kMiB, stream);
  sim::on_call("cuEventQuery", {});
  EXPECT_EQ(pool().stats().context_waits, 0U);
}

TEST_F(PoolTest, ALargeAlignmentReservesNoPadding) {
  for (const Bytes bytes : {64 * kKiB, 3 * kMiB}) {
    for (int i = 0; i < 20; ++i) {
      void* block = pool().allocate(bytes, Alignment(kGiB), stream);
      EXPECT_EQ(number(address_of(block)) % kGiB, 0U);
      pool().deallocate(block, stream);
    }
  }
  EXPECT_LE(pool().stats().peak_reserved_bytes, 6 * kMiB);
}

TEST_F(PoolTest, TryAllocateTakesASmallBlockFromTheStreamsLargeSpans) {
  use_and_free(kFrame, stream);
  EXPECT_NE(pool().try_allocate(512, stream), nullptr);
}

}  // namespace
}  // namespace warmpool
