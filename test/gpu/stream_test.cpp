// Who may have a freed block while kernels still use it, and which calls wait.
#include <cstring>
#include <future>
#include <vector>

#include "gpu/fixture.hpp"
#include "gpu/per_thread_calls.hpp"

namespace warmpool::gpu {
namespace {

// One for the thread cache, and one for the stream heap.

using PatternCheck = GpuTest;
using Streams = BackingTest;

TEST_F(PatternCheck, CatchesUnorderedReuseOfPlainMemory) {
  Block block{nullptr, kMiB};
  CUDA_OK(cudaMalloc(&block.data, block.bytes));
  const OwnedStream intruder = make_stream();
  fill(block, 1, stream());
  verify(block, 1, stream());
  ASSERT_EQ(take_wrong_words(), 0U);

  Gate gate;
  gate.hold(stream());
  verify(block, 1, stream());
  fill(block, 2, intruder.get());
  CUDA_OK(cudaStreamSynchronize(intruder.get()));
  EXPECT_TRUE(gate.open());
  EXPECT_EQ(take_wrong_words(), block.bytes / 8);
  CUDA_OK(cudaFree(block.data));
}

TEST_P(Streams, RecycledHandleDoesNotInheritPendingBlocks) {
  Pool pool(settings());
  for (const std::size_t bytes : kSizes) {
    Gate gate;
    OwnedStream busy = make_stream();
    const Block pending = take(pool, bytes, busy.get());
    fill(pending, 1, busy.get());
    gate.hold(busy.get());
    verify(pending, 1, busy.get());
    pool.deallocate(pending.data, busy.get());
    busy.reset();

    const OwnedStream successor = make_stream();
    const Block fresh = take(pool, bytes, successor.get());
    EXPECT_FALSE(overlap(fresh, pending)) << bytes;
    fill(fresh, 2, successor.get());
    EXPECT_TRUE(gate.open());
    pool.deallocate(fresh.data, successor.get());
  }
  EXPECT_TRUE(gives_everything_back(pool));
}

TEST_P(Streams, StreamZeroIsEachThreadsOwnWhenBuiltPerThread) {
  Pool pool(settings());
  for (const std::size_t bytes : kSizes) {
    Gate gate;
    const Block mine{allocate_on_stream_zero(pool, bytes), bytes};
    fill(mine, 1, cudaStreamPerThread);
    gate.hold(cudaStreamPerThread);
    verify(mine, 1, cudaStreamPerThread);
    deallocate_on_stream_zero(pool, mine.data);

    // Being the same stream, this one gets the block back at once.
    void* again = pool.allocate(bytes, cudaStreamPerThread);
    EXPECT_EQ(again, mine.data);
    pool.deallocate(again, cudaStreamPerThread);

    std::async(std::launch::async, [&] {
      CUDA_OK(cudaSetDevice(0));
      const Block by_zero{allocate_on_stream_zero(pool, bytes), bytes};
      const Block by_name = take(pool, bytes, cudaStreamPerThread);
      EXPECT_FALSE(overlap(by_zero, mine)) << bytes;
      EXPECT_FALSE(overlap(by_name, mine)) << bytes;
      fill(by_zero, 2, cudaStreamPerThread);
      fill(by_name, 3, cudaStreamPerThread);
      // Here, because a thread's exit destroys its stream and may wait.
      EXPECT_TRUE(gate.open());
      deallocate_on_stream_zero(pool, by_zero.data);
      deallocate_on_stream_zero(pool, by_name.data);
    }).get();
  }
  EXPECT_TRUE(gives_everything_back(pool));
}

TEST_P(Streams, BufferUsedByThreeStagesIsNotReusedUntilAllAreDone) {
  Pool pool(settings());
  const OwnedStream second = make_stream();
  const OwnedStream third = make_stream();
  for (const std::size_t bytes : kSizes) {
    for (cudaStream_t slow : {second.get(), third.get()}) {
      Gate gate;
      Block staged;
      {
        Buffer<char> buffer(bytes, stream(), pool);
        staged = {buffer.data(), bytes};
        buffer.record_use(second.get());
        buffer.record_use(third.get());
        fill(staged, 1, stream());
        for (cudaStream_t stage : {second.get(), third.get()}) {
          order(stream(), stage);
          if (stage == slow) gate.hold(stage);
          verify(staged, 1, stage);
        }
      }
      for (cudaStream_t asker : {stream(), slow == second.get() ? third.get() : second.get()}) {
        const Block next = take(pool, bytes, asker);
        EXPECT_FALSE(overlap(next, staged)) << bytes;
        fill(next, 2, asker);
        pool.deallocate(next.data, asker);
      }
      EXPECT_TRUE(gate.open());
    }
  }
  EXPECT_TRUE(gives_everything_back(pool));
}

TEST_P(Streams, FreeWithoutAStreamWaitsForBlockingNonBlockingAndDestroyedStreams) {
  Pool pool(settings());
  void* host = nullptr;
  CUDA_OK(cudaHostAlloc(&host, 8, cudaHostAllocDefault));
  Seed seed = 0;
  for (const std::size_t bytes : kSizes) {
    for (const unsigned flags : {unsigned{cudaStreamDefault}, unsigned{cudaStreamNonBlocking}}) {
      for (const bool destroy : {false, true}) {
        std::memset(host, 0, 8);
        const Block block{pool.allocate(bytes), bytes};
        OwnedStream copier = make_stream(flags);
        delay(20'000, copier.get());
        fill(block, ++seed, copier.get());
        CUDA_OK(cudaMemcpyAsync(host, block.data, 8, cudaMemcpyDeviceToHost, copier.get()));
        if (destroy) copier.reset();
        pool.deallocate(block.data);
        EXPECT_EQ(*static_cast<volatile std::uint64_t*>(host), first_word(seed))
            << bytes << " bytes, stream flags " << flags << ", destroyed " << destroy;
      }
    }
  }
  CUDA_OK(cudaFreeHost(host));
}

TEST_P(Streams, TrimDoesNotUnmapWhatKernelsStillUse) {
  Pool pool(settings());
  for (const std::size_t bytes : kSizes) {
    for (const bool destroy : {false, true}) {
      OwnedStream user = make_stream();
      const Block block = take(pool, bytes, user.get());
      fill(block, 1, user.get());
      delay(30'000, user.get());
      verify(block, 1, user.get());
      pool.deallocate(block.data, user.get());
      if (destroy) user.reset();
      EXPECT_GE(pool.trim(), bytes);
      EXPECT_EQ(pool.stats().reserved_bytes, 0U);
      EXPECT_EQ(take_wrong_words(), 0U);
    }
  }
}

TEST_P(Streams, FreesOnAStreamDoNotWaitForAKernelThatWaitsForTheHost) {
  Settings often_fenced = settings();
  often_fenced.unfenced_budget = 16 * kMiB;
  Pool pool(often_fenced);
  const OwnedStream other = make_stream();
  std::vector<void*> blocks(64);
  for (std::size_t i = 0; i < blocks.size(); ++i) blocks[i] = pool.allocate(kSizes[i % 2]);

  Gate gate;
  gate.hold(stream());
  {
    const Attachment attached = pool.attach(stream());
    for (std::size_t i = 0; i < blocks.size(); ++i) {
      if (i % 5 == 0) pool.record_use(blocks[i], other.get());
      const Stream ways[] = {stream(), attached, other.get()};
      pool.deallocate(blocks[i], ways[i % 3]);
    }
  }
  EXPECT_TRUE(gate.open());
  EXPECT_GT(pool.stats().fences, 0U);
  EXPECT_TRUE(gives_everything_back(pool));
}

ON_BOTH_BACKINGS(Streams);

}  // namespace
}  // namespace warmpool::gpu
