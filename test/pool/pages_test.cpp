// Pages of several sizes, and the last of the device's memory.
#include <random>

#include "pool/fixture.hpp"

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

TEST_F(Paging, AHugeBlockTakesFewDriverCalls) {
  busy_block(16 * kGiB, stream);
  EXPECT_EQ(pool().stats().driver_allocations, 16 * kGiB / (32 * kMiB));
}

TEST_F(Paging, ThePagesOfAWarmUpAreNotTheLargestSinceItWillBeSplit) {
  pool().warm_up({4 * kGiB});
  EXPECT_GE(pool().stats().driver_allocations, 4 * kGiB / (8 * kMiB));
}

TEST_F(Paging, PagesThatAreTooLargeToMoveMakeRoomForSmallerOnes) {
  use_and_free(64 * kMiB, stream);
  void* kept = busy_block(56 * kMiB, stream);
  pool().set_limit(64 * kMiB);
  // The one free page lies among large blocks, and is too large for the vacant addresses.
  pool().deallocate(pool().allocate(2 * kMiB, Alignment(64 * kMiB), other), other);
  EXPECT_TRUE(pool().owns(kept));
  EXPECT_LE(pool().stats().reserved_bytes, 64 * kMiB);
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
