// Pinned blocks beside real copies and kernels. The steps of a reset and a fork are in
// child/pinned.cpp.
#include <vector>

#include "gpu/fixture.hpp"
#include "gpu/host_pattern.hpp"
#include "gpu/process.hpp"

namespace warmpool::gpu {
namespace {

constexpr Seed kScribble = 999;
constexpr unsigned kDelayMicroseconds = 100'000;

using Pinned = GpuTest;

bool is_pinned(const void* address) {
  cudaPointerAttributes attributes{};
  CUDA_OK(cudaPointerGetAttributes(&attributes, address));
  return attributes.type == cudaMemoryTypeHost;
}

// Takes every block that the pool will give without growing or waiting, and writes over it.
std::vector<void*> scribble_on_free_blocks(Pool& pool, std::size_t bytes) {
  std::vector<void*> blocks;
  while (void* block = pool.try_allocate_pinned(bytes)) {
    fill_on_host({block, bytes}, kScribble);
    blocks.push_back(block);
  }
  return blocks;
}

// Repeatedly, because the driver reports the end of a graph on a thread of its own.
bool unpins_everything(Pool& pool) {
  return eventually([&] {
    pool.trim_pinned();
    return pool.pinned_stats().reserved_bytes == 0;
  });
}

TEST_F(Pinned, NextOwnersWritesCannotReachACopyInFlight) {
  for (const bool fenced : {false, true}) {
    for (const std::size_t bytes : kSizes) {
      SCOPED_TRACE(testing::Message() << bytes << " bytes, fenced " << fenced);
      Pool pool(Settings{});
      pool.warm_up({.pinned_blocks = {{bytes, 4}}});
      void* device = pool.allocate(bytes);
      const Block sent = take_pinned(pool, bytes);
      fill_on_host(sent, 1);

      Gate gate;
      gate.hold(stream());
      send_and_verify(sent, device, 1, stream());
      if (fenced) {
        pool.deallocate_pinned(sent.data, pool.attach(stream()));
      } else {
        pool.deallocate_pinned(sent.data, stream());
      }
      EXPECT_FALSE(scribble_on_free_blocks(pool, bytes).empty());
      EXPECT_TRUE(gate.open());
      EXPECT_EQ(take_wrong_words(), 0U);
    }
  }
}

TEST_F(Pinned, BufferMayBeDestroyedWhileTwoStreamsStillCopyFromIt) {
  Pool pool(Settings{});
  pool.warm_up({.pinned_blocks = {{10 * kMiB, 2}}});
  void* first = pool.allocate(10 * kMiB);
  void* second = pool.allocate(10 * kMiB);
  const OwnedStream slow = make_stream();
  Gate gate;
  {
    const Attachment attached = pool.attach(stream());
    PinnedBuffer<char> buffer(10 * kMiB, attached);
    const Block sent{buffer.data(), buffer.size_bytes()};
    fill_on_host(sent, 1);
    send_and_verify(sent, first, 1, stream());
    CUDA_OK(cudaStreamSynchronize(stream()));
    buffer.record_use(slow.get());
    gate.hold(slow.get());
    send_and_verify(sent, second, 1, slow.get());
  }
  CUDA_OK(cudaStreamSynchronize(stream()));
  scribble_on_free_blocks(pool, 10 * kMiB);
  EXPECT_TRUE(gate.open());
  EXPECT_EQ(take_wrong_words(), 0U);
}

TEST_F(Pinned, AtTheLimitAnAllocationWaitsForTheCopyInFlight) {
  Settings settings;
  settings.pinned_limit = 16 * kMiB;
  Pool pool(settings);
  void* device = pool.allocate(10 * kMiB);
  for (Seed seed = 0; seed < 3; ++seed) {
    const Block sent = take_pinned(pool, 10 * kMiB);
    fill_on_host(sent, seed);
    delay(kDelayMicroseconds, stream());
    send_and_verify(sent, device, seed, stream());
    pool.deallocate_pinned(sent.data, stream());
  }
  EXPECT_EQ(take_wrong_words(), 0U);
  EXPECT_LE(pool.pinned_stats().peak_reserved_bytes, 16 * kMiB);
}

TEST_F(Pinned, FreeWithoutAStreamWaitsForTheDevice) {
  Pool pool(Settings{});
  const Block result = take_pinned(pool, kMiB);
  void* unrelated = pool.allocate_pinned(4 * kKiB);
  fill_on_host(result, kScribble);
  delay(kDelayMicroseconds, stream());
  fill(result, 1, stream());
  pool.deallocate_pinned(unrelated);
  EXPECT_TRUE(holds_on_host(result, 1));
}

TEST_F(Pinned, RequestsJustOverAPowerOfTwoPinLittleMore) {
  for (const std::size_t bytes : {256 * kKiB + 1, 2 * kMiB + 1, 33 * kMiB}) {
    Pool pool(Settings{});
    const std::size_t count = 400 * kMiB / bytes;
    for (std::size_t i = 0; i < count; ++i) (void)pool.allocate_pinned(bytes);
    EXPECT_LE(pool.pinned_stats().reserved_bytes, count * bytes / 4 * 5) << bytes;
  }
}

TEST_F(Pinned, KernelsReadAndWriteBlocksOfEveryFlag) {
  constexpr unsigned kAllFlags =
      cudaHostAllocPortable | cudaHostAllocMapped | cudaHostAllocWriteCombined;
  Pool pool(Settings{});
  for (unsigned flags = 0; flags <= kAllFlags; ++flags) {
    for (const std::size_t bytes : {4 * kKiB, 3 * kMiB}) {
      SCOPED_TRACE(testing::Message() << bytes << " bytes, flags " << flags);
      const Block block = take_pinned(pool, bytes, flags);
      ASSERT_TRUE(is_pinned(block.data));
      Block seen{nullptr, bytes};
      CUDA_OK(cudaHostGetDevicePointer(&seen.data, block.data, 0));
      // CUDA promises the host's own pointer for all but write-combined memory.
      if ((flags & cudaHostAllocWriteCombined) == 0) {
        EXPECT_EQ(seen.data, block.data);
      }

      fill_on_host(block, flags);
      verify(seen, flags, stream());
      fill(seen, kScribble + flags, stream());
      EXPECT_EQ(take_wrong_words(), 0U);
      EXPECT_TRUE(holds_on_host(block, kScribble + flags));
      pool.deallocate_pinned(block.data, stream());
    }
  }
  EXPECT_TRUE(unpins_everything(pool));
}

TEST_F(Pinned, BlockFreedInACaptureKeepsItsBytesUntilTheGraphIsGone) {
  for (const std::size_t bytes : kSizes) {
    SCOPED_TRACE(testing::Message() << bytes << " bytes");
    Pool pool(Settings{});
    void* device = pool.allocate(bytes);
    const Block sent = take_pinned(pool, bytes);
    fill_on_host(sent, 1);
    Executable executable = instantiate(capture(stream(), cudaStreamCaptureModeGlobal, [&] {
      send_and_verify(sent, device, 1, stream());
      pool.deallocate_pinned(sent.data, stream());
    }));

    for (int launch = 0; launch < 2; ++launch) {
      pool.trim_pinned();
      const std::vector<void*> others = scribble_on_free_blocks(pool, bytes);
      CUDA_OK(cudaGraphLaunch(executable.get(), stream()));
      EXPECT_EQ(take_wrong_words(), 0U);
      for (void* other : others) pool.deallocate_pinned(other, stream());
    }
    executable.reset();
    EXPECT_TRUE(unpins_everything(pool));
  }
}

TEST_F(Pinned, GrowingLeavesACaptureWhole) {
  for (const unsigned flags : {0U, unsigned{cudaHostAllocWriteCombined}}) {
    SCOPED_TRACE(testing::Message() << "flags " << flags);
    Pool pool(Settings{});
    void* device = pool.allocate(10 * kMiB);
    const Executable executable = instantiate(capture(stream(), cudaStreamCaptureModeGlobal, [&] {
      PinnedBuffer<char> buffer(10 * kMiB, stream(), pool, flags);
      fill_on_host({buffer.data(), buffer.size_bytes()}, 1);
      send_and_verify({buffer.data(), buffer.size_bytes()}, device, 1, stream());
    }));
    CUDA_OK(cudaGraphLaunch(executable.get(), stream()));
    EXPECT_EQ(take_wrong_words(), 0U);
  }
}

TEST_F(Pinned, TrimLetsACopyInFlightFinishAndUnpinsOnlyWhatIsFree) {
  Pool pool(Settings{});
  void* device = pool.allocate(64 * kMiB);
  const Block kept = take_pinned(pool, 10 * kMiB);
  const Block sent = take_pinned(pool, 64 * kMiB);
  fill_on_host(kept, 1);
  fill_on_host(sent, 2);
  delay(kDelayMicroseconds, stream());
  send_and_verify(sent, device, 2, stream());
  pool.deallocate_pinned(sent.data, stream());

  EXPECT_GE(pool.trim_pinned(), sent.bytes);
  EXPECT_FALSE(is_pinned(sent.data));
  EXPECT_TRUE(is_pinned(kept.data));
  send_and_verify(kept, device, 1, stream());
  EXPECT_EQ(take_wrong_words(), 0U);
}

TEST_F(Pinned, ResetEndsTheOldBlocksAndThePoolStartsAfresh) {
  const Ending ending = run_child({"pinned-reset"});
  EXPECT_EQ(ending.status, 0) << ending.output;
}

TEST_F(Pinned, ForkedChildSharesLiveBlocksOnRequest) {
  const Ending ending = run_child({"pinned-shared"});
  EXPECT_EQ(ending.status, 0) << ending.output;
}

TEST_F(Pinned, ForkedChildFreesWhileTheParentsBlockStaysPinned) {
  const Ending ending = run_child({"pinned-fork"});
  EXPECT_EQ(ending.status, 0) << ending.output;
}

}  // namespace
}  // namespace warmpool::gpu
