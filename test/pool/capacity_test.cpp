// Running short of memory or addresses, and giving memory back.
#include <sys/resource.h>
#include <unistd.h>

#include <fstream>

#include "pool/fixture.hpp"
#include "pool/threads.hpp"

namespace warmpool {
namespace {

using Capacity = BackingTest;
ON_BOTH_BACKINGS(Capacity);

TEST_P(Capacity, AnIdleStreamsUnfencedMemoryIsReclaimedForAnother) {
  settings.limit = kGiB;
  earn_lease(stream, 16 * kMiB);
  ASSERT_EQ(pool().stats().unfenced_bytes, 16 * kMiB);
  finish_work_when_polled();
  EXPECT_NE(busy_block(kGiB, other), nullptr);
}

TEST_P(Capacity, AShortageEndsWithTheFirstStreamToFinish) {
  settings.limit = 64 * kMiB;
  use_and_free(32 * kMiB, stream);
  void* block = busy_block(32 * kMiB, other);
  const Stall slow(stream);
  pool().deallocate(block, other);
  pool().deallocate(busy_block(32 * kMiB, stream), stream);
  // Not at the first look, so that the pool has to wait.
  sim::on_call("cuEventQuery", [this, polls = 0]() mutable {
    if (++polls == 50) sim::finish(other);
  });
  EXPECT_TRUE(slow.lets_through([&] { EXPECT_EQ(busy_block(32 * kMiB, new_stream()), block); }));
}

TEST_P(Capacity, MemoryOfSmallBlocksServesALargeOneAndBack) {
  settings.limit = 32 * kMiB;
  finish_work_when_polled();
  for (const Bytes bytes : {32 * kKiB, 32 * kMiB, 512 * kKiB, 4 * kMiB}) {
    std::vector<void*> blocks(32 * kMiB / bytes);
    for (void*& block : blocks) block = busy_block(bytes, stream);
    for (void* block : blocks) pool().deallocate(block, stream);
  }
  EXPECT_EQ(pool().stats().peak_reserved_bytes, 32 * kMiB);
}

TEST_P(Capacity, ARegionSplitBetweenTheStreamsHeapAndTheSharedOneServesALargeBlock) {
  settings.limit = 32 * kMiB;
  finish_work_when_polled();
  use_and_free(512, stream);
  EXPECT_NE(busy_block(32 * kMiB, stream), nullptr);
}

TEST_P(Capacity, ScatteredFreeMemoryServesOneLargeBlockAndLiveBlocksKeepTheirBytes) {
  boot({.device_bytes = kGiB + 2 * kMiB});
  finish_work_when_polled();
  std::vector<void*> blocks(64);
  for (unsigned i = 0; i < 64; ++i) {
    blocks[i] = busy_block(16 * kMiB, stream);
    EXPECT_OK(cuMemsetD32Async(number(address_of(blocks[i])), i, 1, stream));
  }
  for (unsigned i = 0; i < 64; i += 2) pool().deallocate(blocks[i], stream);
  void* large = busy_block(512 * kMiB, stream);
  EXPECT_OK(cuMemsetD8Async(number(address_of(large)), 0, 16 * kMiB, stream));
  EXPECT_OK(cuStreamSynchronize(stream));
  for (unsigned i = 1; i < 64; i += 2) {
    unsigned word = 0;
    EXPECT_OK(cuMemcpyDtoH(&word, number(address_of(blocks[i])), sizeof word));
    EXPECT_EQ(word, i);
  }
}

TEST_P(Capacity, OutOfMemoryAtTheLimitSaysWhereTheMemoryIs) {
  settings.limit = 64 * kMiB;
  void* block = busy_block(48 * kMiB, stream);
  EXPECT_OUT_OF_MEMORY(pool().allocate(32 * kMiB, stream),
                       "cannot allocate 32.0 MiB on device 0: the limit is 64.0 MiB and 48.0 MiB");
  EXPECT_OUT_OF_MEMORY(pool().allocate(32 * kMiB), "WARMPOOL_LIMIT");
  EXPECT_THROW(static_cast<void>(pool().allocate(32 * kMiB)), std::bad_alloc);
  pool().deallocate(block);
  EXPECT_NE(busy_block(64 * kMiB, stream), nullptr);
}

TEST_P(Capacity, OutOfMemoryOnAFullDeviceNamesTheMemoryOutsideThePool) {
  boot({.device_bytes = 256 * kMiB});
  const CUdeviceptr outside = new_block(200 * kMiB);
  EXPECT_OUT_OF_MEMORY(pool().allocate(100 * kMiB, stream), "used outside");
  EXPECT_EQ(pool().stats().reserved_bytes, 0U);
  EXPECT_OK(cuMemFree(outside));
  EXPECT_NE(busy_block(100 * kMiB, stream), nullptr);
}

TEST_P(Capacity, ARequestThatCanNeverFitFailsWithoutWaiting) {
  settings.limit = 64 * kMiB;
  const Stall stall(other);
  use_and_free(16 * kMiB, other);
  EXPECT_TRUE(stall.lets_through(
      [&] { EXPECT_OUT_OF_MEMORY(pool().allocate(65 * kMiB, stream), "the limit"); }));
}

TEST_P(Capacity, TrimWaitsForKernelsThatStillUseFreedMemory) {
  earn_lease(other, 16 * kMiB);
  for (const Bytes bytes : kSizes) use_and_free(bytes, stream);
  const Bytes reserved = pool().stats().reserved_bytes;
  EXPECT_EQ(pool().trim(), reserved);
  EXPECT_EQ(pool().stats().reserved_bytes, 0U);
  EXPECT_EQ(pool().trim(), 0U);
}

TEST_P(Capacity, TrimKeepsWhatItIsAskedToAndAllThatIsLive) {
  std::vector<void*> blocks(8);
  for (void*& block : blocks) block = busy_block(16 * kMiB, stream);
  for (unsigned i = 1; i < 8; ++i) pool().deallocate(blocks[i], stream);
  EXPECT_EQ(pool().trim(SIZE_MAX), 0U);
  EXPECT_EQ(pool().trim(64 * kMiB), 64 * kMiB);
  EXPECT_EQ(pool().trim(), 48 * kMiB);
  sim::use(stream, blocks[0], 16 * kMiB);
}

TEST_P(Capacity, TrimLetsALibraryHaveCachedMemory) {
  boot({.device_bytes = 256 * kMiB});
  use_and_free(200 * kMiB, stream);
  CUdeviceptr workspace = 0;
  EXPECT_EQ(cuMemAlloc(&workspace, 200 * kMiB), CUDA_ERROR_OUT_OF_MEMORY);
  pool().trim();
  EXPECT_OK(cuMemFree(new_block(200 * kMiB)));
}

using Addresses = PoolTest;

TEST_F(Addresses, ASmallerReservationServesWhenTheFirstIsRefused) {
  boot({.device_bytes = kGiB, .largest_reservation = kGiB + 64 * kMiB});
  EXPECT_EQ(pool().backing(), Backing::mapped);
  EXPECT_NE(busy_block(1000 * kMiB, stream), nullptr);
}

TEST_F(Addresses, MostOfALimitedAddressSpaceIsLeftToTheProgram) {
  rlimit before{};
  Bytes pages = 0;
  ASSERT_EQ(getrlimit(RLIMIT_AS, &before), 0);
  ASSERT_TRUE(std::ifstream("/proc/self/statm") >> pages);
  const Bytes in_use = pages * static_cast<Bytes>(getpagesize());
  const rlimit limited{std::min(in_use + 16 * kGiB, before.rlim_cur), before.rlim_max};
  ASSERT_EQ(setrlimit(RLIMIT_AS, &limited), 0);  // As `ulimit -v` does.

  boot({.device_bytes = round_up(limited.rlim_cur, kGiB)});
  EXPECT_NE(busy_block(16 * kMiB, stream), nullptr);
  EXPECT_EQ(pool().backing(), Backing::whole);
  destroy_pool();
  settings.limit = 256 * kMiB;
  EXPECT_NE(busy_block(16 * kMiB, stream), nullptr);
  EXPECT_EQ(pool().backing(), Backing::mapped);
  EXPECT_EQ(setrlimit(RLIMIT_AS, &before), 0);
}

TEST_F(Addresses, TheWholeBackingServesWhenNoneIsGranted) {
  boot({.largest_reservation = 0});
  EXPECT_EQ(pool().backing(), Backing::whole);
  EXPECT_NE(busy_block(kGiB, stream), nullptr);
}

TEST_F(Addresses, TheWholeBackingServesADeviceWithoutVirtualMemory) {
  boot({.virtual_memory = false});
  EXPECT_EQ(pool().backing(), Backing::whole);
  EXPECT_NE(busy_block(kGiB, stream), nullptr);
}

class PageMoves : public PoolTest {
 protected:
  PageMoves() { settings.limit = 128 * kMiB; }

  // Fills the pool, and frees every other block with its work still pending.
  void scatter() {
    for (void*& block : blocks) block = busy_block(16 * kMiB, stream);
    for (unsigned i = 0; i < blocks.size(); i += 2) pool().deallocate(blocks[i], stream);
  }

  std::array<void*, 8> blocks{};
};

TEST_F(PageMoves, DoNotMakeTheHostWaitForTheStream) {
  const Stall stall(stream);
  scatter();
  EXPECT_TRUE(stall.lets_through([&] { busy_block(64 * kMiB, stream); }));
  EXPECT_EQ(pool().stats().peak_reserved_bytes, 128 * kMiB);
  EXPECT_GT(pool().stats().page_moves, 0U);
  for (unsigned i = 1; i < blocks.size(); i += 2) sim::use(stream, blocks[i], 16 * kMiB);
}

TEST_F(PageMoves, TheOldAddressStaysMappedUntilItsWorkHasFinished) {
  scatter();
  const std::size_t pages = sim::resources().mappings;
  void* moved = busy_block(64 * kMiB, stream);
  EXPECT_EQ(pool().allocate(2 * kMiB, stream, std::nothrow), nullptr);
  EXPECT_GT(sim::resources().mappings, pages);
  pool().deallocate(moved, stream);
  pool().trim();
  EXPECT_EQ(sim::resources().mappings, pages / 2);
}

TEST_F(PageMoves, AnotherStreamGetsThePagesOnlyOnceTheyAreFinished) {
  scatter();
  sim::on_call("cuEventQuery", [polls = 0]() mutable {
    if (++polls >= 50) sim::finish_all();
  });
  EXPECT_NE(busy_block(64 * kMiB, other), nullptr);
}

TEST_F(PageMoves, TheUnusedPartOfAMovedPageIsStillUnfinished) {
  scatter();
  busy_block(60 * kMiB + 512, stream);
  EXPECT_EQ(pool().try_allocate(kMiB + 512, other), nullptr);
}

}  // namespace
}  // namespace warmpool
