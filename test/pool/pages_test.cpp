// Pages of several sizes, and the last of the device's memory.
#include <random>

#include "pool/fixture.hpp"
#include "pool/threads.hpp"

namespace warmpool {
namespace {

using Paging = PoolTest;

TEST_F(Paging, ScatteredSurvivorsOfSmallBlocksLeaveRoomForLargeOnes) {
  boot({.device_bytes = 8 * kGiB});
  std::mt19937_64 random(1);
  std::vector<void*> blocks;
  for (Bytes total = 0; total < 7 * kGiB;) {
    const Bytes bytes = 3 * kMiB / 2 + random() % (9 * kMiB / 2);
    blocks.push_back(pool().allocate(bytes, stream));
    total += bytes;
  }
  for (void* block : blocks) {
    if (random() % 10 < 7) pool().deallocate(block, stream);
  }
  while (pool().stats().live_bytes < 8 * kGiB / 100 * 82) busy_block(128 * kMiB, stream);
  EXPECT_EQ(pool().stats().failed_allocations, 0U);
}

TEST_F(Paging, ADeviceThatCannotOpenAnyPageGetsTheWholeBacking) {
  sim::fail("cuMemSetAccess", CUDA_ERROR_UNKNOWN, 0, 1000);
  use_and_free(kMiB, stream);
  EXPECT_EQ(pool().backing(), Backing::whole);
}

TEST_F(Paging, ADeviceThatFailsOnlyWithAnOptionalFlagKeepsItsPages) {
  for (const int trials_that_fail : {2, 3}) {
    boot({});
    sim::fail("cuMemSetAccess", CUDA_ERROR_UNKNOWN, 0, trials_that_fail);
    use_and_free(kMiB, stream);
    EXPECT_EQ(pool().backing(), Backing::mapped);
    close();
  }
}

TEST_F(Paging, AHugeBlockTakesFewDriverCalls) {
  busy_block(16 * kGiB, stream);
  EXPECT_EQ(pool().stats().driver_allocations, 16 * kGiB / (32 * kMiB));
}

TEST_F(Paging, ThePagesOfAWarmUpAreNotTheLargestSinceItWillBeSplit) {
  pool().warm_up({4 * kGiB});
  EXPECT_GE(pool().stats().driver_allocations, 4 * kGiB / (8 * kMiB));
}

TEST_F(Paging, ThePagesOfAFreedHugeBlockAreNotSplitAmongSmallerOnes) {
  use_and_free(76 * kGiB, stream);
  std::vector<void*> blocks(76 * kGiB / (16 * kMiB));
  for (void*& block : blocks) block = pool().allocate(16 * kMiB, stream);
  for (std::size_t i = 0; i < blocks.size(); i += 2) pool().deallocate(blocks[i], stream);
  EXPECT_NE(busy_block(32 * kGiB, stream), nullptr);
}

TEST_F(Paging, AHugePageIsNotReplacedWhileItsWorkIsStalled) {
  const Stall stall(stream);
  void* huge = use_and_free(2 * kGiB, stream);
  EXPECT_EQ(busy_block(4 * kMiB, stream), huge);
  EXPECT_EQ(pool().stats().driver_frees, 0U);
}

TEST_F(Paging, AFailureWhileHugePagesAreReplacedLosesNothing) {
  for (const char* call : {"cuMemUnmap", "cuMemCreate", "cuMemMap", "cuMemSetAccess"}) {
    boot({});
    use_and_free(kGiB, stream);
    sim::fail(call, CUDA_ERROR_UNKNOWN, 5);
    use_and_free(4 * kMiB, stream);
    use_and_free(kGiB, stream);
    close();
  }
}

TEST_F(Paging, AHugeBlockThatRecursStopsCostingDriverCalls) {
  const auto round = [&] {
    use_and_free(2 * kGiB, stream);
    use_and_free(4 * kMiB, stream);
    return pool().stats().driver_allocations;
  };
  round();
  const std::uint64_t after_two = round();
  EXPECT_EQ(round(), after_two);
  EXPECT_EQ(pool().stats().peak_reserved_bytes, 2 * kGiB);
}

TEST_F(Paging, PagesThatAreTooLargeToMoveMakeRoomForSmallerOnes) {
  use_and_free(64 * kMiB, stream);
  busy_block(56 * kMiB, stream);
  pool().set_limit(64 * kMiB);
  // The one free page has 8 MiB, and lies at no address with this alignment.
  static_cast<void>(pool().allocate(2 * kMiB, Alignment(kGiB), other));
  EXPECT_EQ(pool().stats().reserved_bytes, 58 * kMiB);
}

TEST_F(Paging, TheOnlyHoleThatFitsIsFoundAmongManyOfNearlyItsSize) {
  constexpr Bytes kHole = 3 * kMiB / 2;
  std::vector<void*> blocks(160);
  for (std::size_t i = 0; i < blocks.size(); ++i) {
    blocks[i] = pool().allocate(kHole + (i == 80 ? 16 * kKiB : kUnit), stream);
  }
  pool().set_limit(pool().stats().reserved_bytes);
  while (pool().try_allocate(kHole, stream) != nullptr) {
  }
  for (std::size_t i = 0; i < blocks.size() - 2; i += 2) pool().deallocate(blocks[i], stream);
  EXPECT_EQ(pool().allocate(kHole + 16 * kKiB, stream), blocks[80]);
}

TEST_F(Paging, PagesMoveBeforeThePoolTakesTheLastTwentiethOfTheDevice) {
  boot({.device_bytes = 4 * kGiB});
  std::vector<void*> blocks(56);
  for (void*& block : blocks) block = busy_block(64 * kMiB, stream);
  for (std::size_t i = 0; i < blocks.size(); i += 4) pool().deallocate(blocks[i], stream);
  busy_block(448 * kMiB, stream);
  EXPECT_GT(pool().stats().page_moves, 0U);
  EXPECT_LE(sim::resources().device_bytes, 4 * kGiB / 20 * 19);
}

TEST_F(Paging, TheLastTwentiethStillServesLiveBlocks) {
  boot({.device_bytes = 4 * kGiB});
  for (int i = 0; i < 63; ++i) busy_block(64 * kMiB, stream);
  EXPECT_EQ(pool().stats().live_bytes, 63 * 64 * kMiB);
}

}  // namespace
}  // namespace warmpool
