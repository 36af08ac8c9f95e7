// Which freed blocks the preload keeps and reuses.
#include <algorithm>
#include <random>

#include "preload/cache_policy.hpp"
#include "preload/fixture.hpp"
#include "warmpool/pool.hpp"

namespace warmpool {
namespace {

class Cache : public PreloadFixture {
 protected:
  void SetUp() override { boot({}, {}); }

  static std::uint64_t driver_allocations() {
    return default_pool().stats().driver_allocations +
           default_pool().pinned_stats().driver_allocations;
  }

  // How often the driver is asked for memory in the rounds after the fourth.
  template <typename Round>
  static std::uint64_t misses_once_warm(Round round) {
    for (int i = 0; i < 4; ++i) round();
    const std::uint64_t before = driver_allocations();
    for (int i = 0; i < 5; ++i) round();
    return driver_allocations() - before;
  }

  static void use_once(Bytes bytes) { EXPECT_OK(cuMemFree(allocate(bytes))); }
};

TEST_F(Cache, MuchMemoryIsKeptOnlyOnceTheProgramHasAskedForItAgain) {
  use_once(16 * kGiB);
  EXPECT_EQ(held_bytes(), 0U);
  use_once(16 * kGiB);
  EXPECT_EQ(held_bytes(), 16 * kGiB);

  EXPECT_OK(cuMemFreeHost(allocate_pinned(300 * kMiB)));
  EXPECT_EQ(sim::resources().pinned_bytes, 0U);
}

TEST_F(Cache, ALargeAndASmallBufferInTurnNeverMiss) {
  EXPECT_EQ(misses_once_warm([] {
              for (const Bytes bytes : {1000 * kMiB, kMiB, 30 * kGiB}) use_once(bytes);
            }),
            0U);
}

TEST_F(Cache, ASmallPinnedBlockDoesNotSplitALargeOne) {
  for (int i = 0; i < 2; ++i) EXPECT_OK(cuMemFreeHost(allocate_pinned(100 * kMiB)));
  allocate_pinned(4 * kKiB);
  allocate_pinned(100 * kMiB);
  EXPECT_LT(sim::resources().pinned_bytes, 110 * kMiB);
}

TEST_F(Cache, APinnedBufferThatOutgrowsItsSlabsSpareRoomGetsRoomAgain) {
  // The second slab has 11 MiB to spare, which the third size passes in one step.
  for (const Bytes size : {40U, 44U, 56U, 60U, 64U})
    EXPECT_OK(cuMemFreeHost(allocate_pinned(size * kMiB)));
  EXPECT_EQ(driver_allocations(), 3U);
}

TEST_F(Cache, ARandomLoopThatFitsInTheBoundNeverMisses) {
  // All of its blocks are live together, so every order of their frees fits.
  std::mt19937 random(7);
  std::vector<Bytes> sizes(200);
  for (Bytes& bytes : sizes) bytes = (random() % 4096 + 1) << random() % 16;
  EXPECT_EQ(misses_once_warm([&] {
              std::vector<CUdeviceptr> blocks(sizes.size());
              std::ranges::transform(sizes, blocks.begin(), allocate);
              std::shuffle(blocks.begin(), blocks.end(), random);
              for (const CUdeviceptr block : blocks) EXPECT_OK(cuMemFree(block));
            }),
            0U);
}

TEST_F(Cache, ABufferThatGrowsALittleKeepsItsBlock) {
  for (Bytes step = 1; step < 500; ++step) use_once(4 * kMiB + step * 4096);
  EXPECT_EQ(driver_allocations(), 1U);
}

TEST_F(Cache, TheBlocksFreedLongestAgoGoFirst) {
  const CUdeviceptr recent = allocate(150 * kMiB);
  for (const CUdeviceptr old : {allocate(60 * kMiB), allocate(60 * kMiB)})
    EXPECT_OK(cuMemFree(old));
  EXPECT_OK(cuMemFree(recent));
  EXPECT_EQ(held_bytes(), 210 * kMiB);
}

TEST_F(Cache, ItKeepsToThePoolsBound) {
  Bytes largest = 0;
  for (int round = 0; round < 3; ++round) {
    for (Bytes bytes = 2 * kMiB; bytes < 4 * kGiB; bytes += bytes / 4) use_once(largest = bytes);
  }
  const Stats stats = default_pool().stats();
  EXPECT_LE(stats.peak_reserved_bytes, 2 * preload::whole_block_for(largest) + 256 * kMiB);
}

TEST_F(Cache, BlocksThatAreTooLargeTakeAtMostAHundredthOfTheDevice) {
  std::vector<CUdeviceptr> blocks(40);
  for (int round = 0; round < 2; ++round) {
    for (CUdeviceptr& block : blocks) block = allocate(200 * kMiB);
    for (const CUdeviceptr block : blocks) EXPECT_OK(cuMemFree(block));
  }
  const Bytes before = free_bytes();
  for (CUdeviceptr& block : blocks) block = allocate(110 * kMiB);
  const Bytes slack = before - free_bytes() - blocks.size() * 110 * kMiB;
  EXPECT_GT(slack, 0U);
  EXPECT_LE(slack, sim::Machine().device_bytes / 100);
}

TEST_F(Cache, AManagedBlockServesAgainAndLooksAsItWasAskedFor) {
  constexpr Bytes kBytes = 10 * kMiB - 100;
  CUdeviceptr first = 0;
  for (int round = 0; round < 3; ++round) {
    CUdeviceptr block = 0;
    EXPECT_OK(cuMemAllocManaged(&block, kBytes, CU_MEM_ATTACH_GLOBAL));
    EXPECT_EQ(block, round == 0 ? first = block : first);
    sim::host_use(reinterpret_cast<void*>(block), kBytes);
    EXPECT_OK(cuStreamAttachMemAsync(stream, block, kBytes, CU_MEM_ATTACH_SINGLE));
    sim::use(stream, reinterpret_cast<void*>(block), kBytes);
    Bytes bytes = 0;
    EXPECT_OK(cuMemGetAddressRange(nullptr, &bytes, block));
    EXPECT_EQ(bytes, kBytes);
    EXPECT_EQ(cuMemFreeAsync(block, stream), CUDA_ERROR_NOT_SUPPORTED);
    EXPECT_OK(cuMemFree(block));
    EXPECT_EQ(cuMemFree(block), CUDA_ERROR_INVALID_VALUE);
  }
  EXPECT_EQ(sim::calls("cuMemAllocManaged"), 1U);
}

class CacheOfPages : public Cache {
 protected:
  void SetUp() override { boot({{"WARMPOOL_BACKING", "mapped"}}, {}); }
};

TEST_F(CacheOfPages, ALoopOfOneLargeBufferNeverMisses) {
  EXPECT_EQ(misses_once_warm([] { use_once(300 * kMiB); }), 0U);
}

}  // namespace
}  // namespace warmpool
