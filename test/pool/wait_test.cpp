// Which calls wait for the device, and what other threads can do meanwhile.
#include "pool/fixture.hpp"
#include "pool/threads.hpp"

namespace warmpool {
namespace {

using Waiting = BackingTest;
ON_BOTH_BACKINGS(Waiting);

TEST_P(Waiting, APlainFreeWaitsForWorkOnEveryStreamEvenADestroyedOne) {
  void* block = pool().allocate(512);
  const Stall stall(other);
  EXPECT_OK(cuStreamDestroy(other));
  EXPECT_FALSE(stall.lets_through([&] { pool().deallocate(block); }));
}

TEST_P(Waiting, APlainFreeLetsTheHostReadWhatACopyWasStillBringing) {
  void* block = pool().allocate(512);
  auto* received = static_cast<unsigned*>(pool().allocate_pinned(sizeof(unsigned)));
  *received = 0;
  EXPECT_OK(cuMemsetD32Async(number(address_of(block)), 42, 1, stream));
  EXPECT_OK(cuMemcpyDtoHAsync(received, number(address_of(block)), sizeof *received, stream));
  EXPECT_EQ(*received, 0U);
  pool().deallocate(block);
  EXPECT_EQ(*received, 42U);
}

TEST_P(Waiting, StreamOrderedCallsPassAKernelThatWaitsForTheHost) {
  pool().warm_up();
  const Stall stall(stream);
  EXPECT_TRUE(stall.lets_through([&] {
    for (const Bytes bytes : kSizes) {
      earn_lease(stream, bytes);
      void* block = busy_block(bytes, other);
      pool().record_use(block, stream);
      pool().deallocate(block, pool().attach(other));
    }
  }));
}

TEST_P(Waiting, AStreamOrderedFreePassesAnotherThreadsPlainFree) {
  void* plain = pool().allocate(512);
  void* ordered = busy_block(16 * kMiB, stream);
  void* recorded = busy_block(16 * kMiB, stream);
  pool().record_use(recorded, other);
  const Stall stall(stream);
  const auto waiter = start([&] { pool().deallocate(plain); });
  await_blocked(1);
  EXPECT_TRUE(stall.lets_through([&] {
    pool().deallocate(ordered, stream);
    pool().deallocate(recorded, stream);
    EXPECT_EQ(pool().stats().live_bytes, 512U);
  }));
  waiter.wait();
  pool().trim();
  EXPECT_EQ(pool().stats().reserved_bytes, 0U);
}

TEST_P(Waiting, AWaitForTheDeviceDoesNotCoverFreesMadeAfterItBegan) {
  earn_lease(stream, 16 * kMiB);
  use_and_free(2 * kMiB, other);
  void* late = pool().allocate(16 * kMiB, stream);
  // A second block, so that the stream has unfenced memory when the wait begins.
  earn_lease(stream, 2 * kMiB);
  const Stall stall(other);
  const auto trimmer = start([&] { pool().trim(); });
  await_blocked(1);
  sim::use(stream, late, 16 * kMiB);
  pool().deallocate(late, stream);
  stall.release();
  trimmer.wait();
  busy_block(16 * kMiB, other);
  EXPECT_NO_VIOLATION();
}

TEST_P(Waiting, AnEventThatMovesToAnotherStreamDuringAQueryFinishesNothingOfItsFirst) {
  const Stall stall(stream);
  std::vector<void*> blocks(FenceQueue::kMostFences + 1);
  for (void*& block : blocks) block = busy_block(2 * kMiB, stream);
  void* elsewhere = pool().allocate(2 * kMiB, other);
  for (void* block : std::span(blocks).subspan(1)) pool().deallocate(block, stream);
  bool moved = false;
  sim::on_call("cuEventQuery", [&] {
    if (std::exchange(moved, true)) return;
    pool().deallocate(blocks.front(), stream);  // Its fence takes the newest one's place.
    pool().deallocate(elsewhere, other);
    sim::finish(other);
  });
  EXPECT_GE(pool().stats().waiting_bytes, blocks.size() * 2 * kMiB);
  sim::on_call("cuEventQuery", {});
}

TEST_P(Waiting, ADestroyedPoolWaitsBeforeItGivesLiveBlocksBack) {
  busy_block(16 * kMiB, stream);
  const Stall stall(stream);
  EXPECT_FALSE(stall.lets_through([&] { destroy_pool(); }));
}

}  // namespace
}  // namespace warmpool
