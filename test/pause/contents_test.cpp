// What a pause does with a region's memory and its contents.
#include "pause/fixture.hpp"
#include "sim/calls/api.hpp"

namespace warmpool {
namespace {

using Pause = RegionTest;

TEST_F(Pause, GivesThePagesBackAndKeepsAddressesAndContents) {
  void* outside = busy_block(4 * kMiB, stream);
  const Bytes reserved = pool().stats().reserved_bytes;
  std::vector<void*> blocks;
  blocks.reserve(kSizes.size());
  for (const Bytes bytes : kSizes)
    blocks.push_back(filled_in_region(bytes, static_cast<unsigned char>(blocks.size() + 1)));
  const Bytes in_region = pool().stats().reserved_bytes - reserved;
  const Bytes before = on_device();

  for (int round = 0; round < 2; ++round) {
    pause(name, Contents::keep);
    EXPECT_EQ(on_device(), before - in_region);
    EXPECT_EQ(pool().stats().reserved_bytes, reserved);
    sim::use(stream, outside, 4 * kMiB);
    resume(name);
    for (std::size_t i = 0; i < blocks.size(); ++i) {
      EXPECT_TRUE(pool().owns(blocks[i]));
      EXPECT_TRUE(is_filled(blocks[i], kSizes[i], static_cast<unsigned char>(i + 1)));
    }
  }
}

TEST_F(Pause, CopiesNothingIfTheContentsAreDropped) {
  void* block = in_region(64 * kMiB);
  pause(name, Contents::drop);
  sim::use(stream, block, 512);
  EXPECT_VIOLATION("mapped");
  resume(name);
  sim::use(other, block, 64 * kMiB);
  EXPECT_EQ(sim::calls("cuMemcpyDtoHAsync") + sim::calls("cuMemcpyHtoDAsync"), 0U);
  EXPECT_EQ(pool().pinned_stats().peak_reserved_bytes, 0U);
}

TEST_F(Pause, KeepsABlockThatIsLargerThanOnePinnedBlock) {
  static_cast<void>(in_region(3 * kMiB));
  constexpr Bytes kBytes = 260 * kMiB;
  auto* block = static_cast<char*>(in_region(kBytes));
  unsigned char value = 0;
  for (const Bytes at : {Bytes{0}, 252 * kMiB, kBytes - 2 * kMiB})
    EXPECT_OK(cuMemsetD8Async(device(block + at), ++value, 2 * kMiB, stream));
  pause(name, Contents::keep);
  EXPECT_EQ(pool().pinned_stats().live_blocks, 2U);
  resume(name);
  EXPECT_TRUE(is_filled(block, 2 * kMiB, 1));
  EXPECT_TRUE(is_filled(block + 252 * kMiB, 2 * kMiB, 2));
  EXPECT_TRUE(is_filled(block + kBytes - 2 * kMiB, 2 * kMiB, 3));
}

TEST_F(Pause, LeavesOtherRegionsAndOtherKindsAlone) {
  const std::string inner_name = name + " inner";
  const Region outer(name);
  void* pinned = pool().allocate_pinned(kMiB);
  void* managed = pool().allocate_managed(kMiB);
  void* inner_block = nullptr;
  void* plain = nullptr;
  {
    const Region inner(inner_name);
    inner_block = pool().allocate(512, stream);
    const Region none("");
    plain = pool().allocate(512, stream);
  }
  static_cast<void>(pool().allocate(1024, stream));
  on_another_thread([&] { static_cast<void>(pool().allocate(4096)); });
  pause(name, Contents::drop);
  EXPECT_EQ(pool().stats().paused_bytes, 1024U);
  for (void* block : {pinned, managed, inner_block, plain}) sim::use(stream, block, 512);
  pool().deallocate_pinned(pool().allocate_pinned(kMiB), stream);
}

TEST_F(Pause, ABlockInAThreadsCacheNeverCrossesTheBorderOfARegion) {
  earn_lease(stream);
  void* cached = use_and_free(512, stream);
  void* inside = nullptr;
  {
    const Region region(name);
    earn_lease(stream);
    inside = use_and_free(512, stream);
    EXPECT_NE(inside, cached);
  }
  const std::uint64_t hits = pool().stats().thread_cache_hits;
  EXPECT_EQ(pool().allocate(512, stream), cached);
  EXPECT_EQ(pool().stats().thread_cache_hits, hits + 1);
  EXPECT_EQ(in_region(512), inside);
}

TEST_F(Pause, CoversEveryWayToAllocateOnTheDevice) {
  const Region region(name);
  EXPECT_EQ(pool().try_allocate(512, stream), nullptr);
  static_cast<void>(pool().allocate(512));
  EXPECT_EQ(device(pool().allocate(2 * kMiB, Alignment(8 * kMiB), stream)) % (8 * kMiB), 0U);
  static_cast<void>(pool().allocate_pitched(100, 2));
  const Attachment attached = pool().attach(other);
  {
    const Buffer<char> buffer(4096, attached);
    pause(name, Contents::drop);
    EXPECT_EQ(pool().stats().paused_bytes, 512 + 2 * kMiB + 1024 + 4096);
  }
  EXPECT_EQ(pool().stats().paused_bytes, 512 + 2 * kMiB + 1024);
  EXPECT_EQ(pool().stats().reserved_bytes, 0U);
}

TEST_F(Pause, NeitherCopiesNorMapsWhatWasFreedBefore) {
  std::vector<void*> blocks;
  for (unsigned char i = 0; i < 12; ++i) blocks.push_back(filled_in_region(4 * kMiB, i));
  earn_lease(stream);
  for (std::size_t i = 0; i < blocks.size(); ++i) {
    if (i % 4 != 0) pool().deallocate(blocks[i], stream);
  }
  pool().trim_pinned();
  pause(name, Contents::keep);
  EXPECT_EQ(pool().pinned_stats().live_bytes, 12 * kMiB);
  pool().trim();
  resume(name);
  EXPECT_EQ(pool().stats().reserved_bytes, 12 * kMiB);
  for (unsigned char i = 0; i < 12; i += 4) EXPECT_TRUE(is_filled(blocks[i], 4 * kMiB, i));
  // The addresses between them serve again.
  EXPECT_LT(device(in_region(12 * kMiB)), device(blocks.back()) + 4 * kMiB);
}

TEST_F(Pause, APausedBlockIsFreedOnAnyStreamOrNoneAndDoesNotComeBack) {
  std::vector<void*> blocks;
  for (unsigned char i = 0; i < 5; ++i) blocks.push_back(filled_in_region(4 * kMiB, i));
  pause(name, Contents::keep);
  pool().deallocate(blocks[0], stream);
  pool().record_use(blocks[1], stream);
  pool().deallocate(blocks[1], other);
  pool().deallocate(blocks[3]);
  on_another_thread([&] { pool().deallocate(blocks[4], CU_STREAM_PER_THREAD); });
  EXPECT_REFUSED(pool().deallocate(blocks[0], stream), "freed already");
  EXPECT_EQ(pool().stats().paused_bytes, 4 * kMiB);
  resume(name);
  EXPECT_EQ(pool().stats().reserved_bytes, 4 * kMiB);
  EXPECT_EQ(sim::calls("cuMemcpyHtoDAsync"), 1U);
  EXPECT_TRUE(is_filled(blocks[2], 4 * kMiB, 2));
}

TEST_F(Pause, ThePinnedMemoryServesTheNextPauseAndGoesBackOnATrim) {
  static_cast<void>(in_region(24 * kMiB));
  pause_and_resume(Contents::keep);
  const Stats first = pool().pinned_stats();
  EXPECT_EQ(first.live_bytes, 0U);
  EXPECT_EQ(first.reserved_bytes, 24 * kMiB);
  on_another_thread([&] { pause_and_resume(Contents::keep); });
  pause_and_resume(Contents::keep);
  EXPECT_EQ(pool().pinned_stats().driver_allocations, first.driver_allocations);
  EXPECT_EQ(pool().trim_pinned(), 24 * kMiB);
}

TEST_F(Pause, ATrimTakesTheSavedContentsOnlyOnceTheirBlocksAreFreed) {
  void* first = filled_in_region(4 * kMiB, 1);
  void* second = filled_in_region(4 * kMiB, 2);
  pause(name, Contents::keep);
  pool().deallocate(first, stream);
  EXPECT_EQ(pool().trim_pinned(), 0U);
  resume(name);
  EXPECT_TRUE(is_filled(second, 4 * kMiB, 2));
  pause(name, Contents::keep);
  pool().deallocate(second, stream);
  pool().trim_pinned();
  EXPECT_EQ(sim::resources().pinned_bytes, 0U);
  resume(name);
  EXPECT_EQ(pool().stats().reserved_bytes, 0U);
}

TEST_F(Pause, WaitsForTheWorkOfADestroyedStream) {
  void* block = in_region(kMiB);
  CUstream gone = new_stream();
  order(stream, gone);
  EXPECT_OK(cuMemsetD8Async(device(block), 7, kMiB, gone));
  EXPECT_OK(cuStreamDestroy(gone));
  pause_and_resume(Contents::keep);
  EXPECT_TRUE(is_filled(block, kMiB, 7));
}

TEST_F(Pause, WaitsForAnotherDeviceAndLetsItInAgain) {
  void* block = in_region(kMiB);
  EXPECT_OK(cuStreamSynchronize(stream));
  enter_device(1);
  CUstream remote = new_stream();
  enter_device(0);
  pool().enable_peer_access(1);
  sim::use(remote, block, kMiB);
  pause_and_resume(Contents::drop);
  sim::use(remote, block, kMiB);
  EXPECT_OK(cuStreamSynchronize(remote));
}

// A block with work pending on a stream of a context that the program has created.
class PauseBesideAContext : public RegionTest {
 protected:
  void SetUp() override {
    RegionTest::SetUp();
    block = in_region(4 * kMiB);
    EXPECT_OK(cuStreamSynchronize(stream));
    EXPECT_OK(cuCtxCreate_v2(&created_, 0, 0));
    foreign = new_stream();
    sim::use(foreign, block, 4 * kMiB);
  }

  void TearDown() override {
    RegionTest::TearDown();
    EXPECT_OK(cuCtxDestroy_v2(created_));
  }

  void* block = nullptr;
  CUstream foreign = nullptr;

 private:
  CUcontext created_ = nullptr;
};

TEST_F(PauseBesideAContext, WaitsForItIfItIsCurrent) {
  pause(name, Contents::drop);
  EXPECT_NO_VIOLATION();
}

TEST_F(PauseBesideAContext, WaitsForItsRecordedStream) {
  enter_device(0);
  pool().record_use(block, foreign);
  pause(name, Contents::drop);
  EXPECT_NO_VIOLATION();
}

TEST_F(PauseBesideAContext, WaitsForABlockThatWasFreedOnItsStream) {
  enter_device(0);
  pool().deallocate(block, foreign);
  pause(name, Contents::drop);
  EXPECT_NO_VIOLATION();
}

TEST_F(Pause, APoolMayBeDestroyedWhileItsRegionIsPaused) {
  static_cast<void>(in_region(4 * kMiB));
  pause(name, Contents::keep);
  close();
  resume(name);
  sim::use(stream, in_region(kMiB), kMiB);
}

}  // namespace
}  // namespace warmpool
