#include <malloc.h>

#include <atomic>
#include <barrier>
#include <latch>

#include "pool/fixture.hpp"
#include "pool/threads.hpp"

namespace warmpool {
namespace {

class Threads : public BackingTest {
 protected:
  // `pool()` is not made to be raced.
  void open() { pool(); }
};
ON_BOTH_BACKINGS(Threads);

TEST_P(Threads, EachThreadsDefaultStreamIsItsOwn) {
  for (const Bytes bytes : kSizes) {
    const Attachment attached = pool().attach(CU_STREAM_PER_THREAD);
    void* block = use_and_free(bytes, attached);
    on_another_thread([&] {
      EXPECT_NE(busy_block(bytes, CU_STREAM_PER_THREAD), block);
      EXPECT_NE(busy_block(bytes, attached), block);
    });
  }
}

TEST_P(Threads, AThousandShortLivedThreadsLeaveNothingBehind) {
  for (int i = 0; i < 1000; ++i) {
    on_another_thread([&] {
      use_and_free(4096, CU_STREAM_PER_THREAD);
      use_and_free(4 * kMiB, CU_STREAM_PER_THREAD);
      use_and_free(4096, stream);
      if (i % 10 == 0) pool().deallocate(pool().allocate(4096));
    });
    sim::finish_all();
  }
  const Stats stats = pool().stats();
  EXPECT_LE(stats.peak_reserved_bytes, 32 * kMiB);
  EXPECT_LE(stats.streams, 100U);
  EXPECT_EQ(stats.allocations, 3100U);
  EXPECT_LE(sim::resources().events, 100U);
}

// The least of many samples, since dead streams are swept in batches.
TEST_P(Threads, BookkeepingStaysFlatWhileStreamsAndThreadsComeAndGo) {
  const auto least_heap_bytes = [&] {
    std::size_t least = SIZE_MAX;
    for (int i = 0; i < 400; ++i) {
      on_another_thread([&] {
        CUstream brief = new_stream();
        for (CUstream on : {brief, CU_STREAM_PER_THREAD}) use_and_free(4096, on);
        EXPECT_OK(cuStreamDestroy(brief));
      });
      sim::finish_all();
      const auto heap = mallinfo2();
      least = std::min(least, heap.uordblks + heap.hblkhd);
    }
    return least;
  };
  least_heap_bytes();  // Tables reach their sizes.
  const std::size_t before = least_heap_bytes();
  EXPECT_LE(least_heap_bytes(), before + 8 * kKiB);
}

TEST_P(Threads, ASleepingThreadsCachesAreReclaimedForAnother) {
  settings.limit = 32 * kMiB;
  open();
  finish_work_when_polled();
  std::latch cached(1);
  std::latch woken(1);
  const auto sleeper = start([&] {
    for (const Bytes bytes : kSizes) earn_lease(stream, bytes);
    pool().deallocate(pool().allocate(4096));
    cached.count_down();
    woken.wait();
    use_and_free(512, stream);
  });
  cached.wait();
  EXPECT_NO_THROW(use_and_free(32 * kMiB, other));
  woken.count_down();
}

TEST_P(Threads, NothingPilesUpWhenOneAllocatesAndAnotherFrees) {
  open();
  constexpr int kRounds = 500;
  std::array<void*, kSizes.size()> batch{};
  std::barrier turn(2);
  const auto consumer = start([&] {
    for (int round = 0; round < kRounds; ++round) {
      turn.arrive_and_wait();
      order(stream, other);
      for (void* block : batch) pool().deallocate(block, other);
      sim::finish_all();
      turn.arrive_and_wait();
    }
  });
  for (int round = 0; round < kRounds; ++round) {
    for (unsigned i = 0; i < batch.size(); ++i) batch[i] = busy_block(kSizes[i], stream);
    turn.arrive_and_wait();
    turn.arrive_and_wait();
  }
  consumer.wait();
  // A hand-off is 16 blocks, which is four rounds.
  EXPECT_LE(pool().stats().peak_reserved_bytes, 64 * kMiB + 8 * kSizes.back());
  EXPECT_EQ(pool().stats().live_bytes, 0U);
}

TEST_P(Threads, ARecordedUseOfAnotherThreadsDefaultStreamIsHonoured) {
  void* block = pool().allocate(16 * kMiB);
  on_another_thread([&] {
    pool().record_use(block, CU_STREAM_PER_THREAD);
    sim::use(CU_STREAM_PER_THREAD, block, 16 * kMiB);
  });
  pool().deallocate(block, CU_STREAM_PER_THREAD);
  sim::finish(CU_STREAM_PER_THREAD);
  EXPECT_NE(use_and_free(16 * kMiB, CU_STREAM_PER_THREAD), block);
  pool().trim();
  EXPECT_EQ(pool().stats().reserved_bytes, 0U);
}

TEST_P(Threads, OfTwoThatFreeOneBlockExactlyOneSucceeds) {
  open();
  constexpr int kRounds = 400;
  void* block = nullptr;
  std::atomic<int> refusals = 0;
  std::barrier turn(2);
  const auto race = [&](CUstream on, bool leads) {
    for (int round = 0; round < kRounds; ++round) {
      if (leads) block = pool().allocate(4096);
      if (leads && round % 3 == 0) pool().record_use(block, stream);
      turn.arrive_and_wait();
      try {
        leads&& round % 4 == 0 ? pool().deallocate(block) : pool().deallocate(block, on);
      } catch (const Error&) {
        ++refusals;
      }
      turn.arrive_and_wait();
    }
  };
  const auto rival = start([&] { race(other, false); });
  race(stream, true);
  rival.wait();
  EXPECT_EQ(refusals, kRounds);
  EXPECT_EQ(pool().stats().live_blocks, 0U);
}

TEST_P(Threads, ThatRaceToTheFirstCallShareOneContext) {
  open();
  std::latch ready(4);
  std::array<std::future<void>, 4> tasks;
  for (auto& task : tasks) {
    task = start([&] {
      ready.arrive_and_wait();
      busy_block(4096, CU_STREAM_PER_THREAD);
    });
  }
  for (auto& task : tasks) task.get();
  EXPECT_EQ(sim::resources().context_retains, 2);
  EXPECT_EQ(pool().stats().live_blocks, 4U);
}

TEST_P(Threads, OneThatOutlivesItsPoolCanUseTheNext) {
  open();
  std::barrier turn(2);
  const auto worker = start([&] {
    earn_lease(stream);
    turn.arrive_and_wait();
    turn.arrive_and_wait();
    busy_block(512, stream);
  });
  turn.arrive_and_wait();
  destroy_pool();
  turn.arrive_and_wait();
  worker.wait();
  EXPECT_EQ(pool().stats().allocations, 1U);
}

// test/model checks the interleavings; these two check that the code does its steps at all.
TEST(AsymmetricLock, KeepsTheOwnerOutWhileItIsClosed) {
  AsymmetricLock gate;
  EXPECT_TRUE(AsymmetricLock::Entered(gate));
  gate.close();
  EXPECT_FALSE(AsymmetricLock::Entered(gate));
  gate.reopen();
  EXPECT_TRUE(AsymmetricLock::Entered(gate));
}

TEST(AsymmetricLock, KeepsAVisitorWaitingWhileTheOwnerIsInside) {
  AsymmetricLock gate;
  std::future<void> visit;
  std::latch closed(1);
  {
    const AsymmetricLock::Entered inside(gate);
    visit = std::async(std::launch::async, [&] {
      gate.close();
      EXPECT_TRUE(AsymmetricLock::barrier());
      closed.count_down();
      gate.wait_for_owner();
    });
    closed.wait();
    EXPECT_EQ(visit.wait_for(std::chrono::milliseconds(50)), std::future_status::timeout);
  }
  visit.get();
}

}  // namespace
}  // namespace warmpool
