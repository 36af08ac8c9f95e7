// The pages of a region: few, because each costs a pause four driver calls, and no more memory
// than the blocks need.
#include <random>

#include "pause/fixture.hpp"

namespace warmpool {
namespace {

class RegionsPages : public RegionTest {
 protected:
  // A page takes about 75 us to pause and resume, and 40 GiB about 60 ms more. That leaves room for
  // 1,200 pages in 150 ms.
  void expect_few_pages_for_40_gib() {
    const Stats stats = pool().stats();
    ASSERT_GE(stats.live_bytes, 40 * kGiB);
    EXPECT_LE(stats.reserved_bytes, stats.live_bytes + 128 * kMiB);
    EXPECT_LE(sim::resources().mappings, 500U);
    pause_and_resume(Contents::drop);
    EXPECT_LE(pool().stats().reserved_bytes, stats.live_bytes + 8 * kMiB);
    EXPECT_LE(sim::resources().mappings, 340U);
  }
};

TEST_F(RegionsPages, AreFewForOneHugeBlock) {
  static_cast<void>(in_region(40 * kGiB));
  expect_few_pages_for_40_gib();
}

TEST_F(RegionsPages, AreFewForAModelOfManyTensors) {
  const Region region(name);
  std::mt19937 random(1);
  for (Bytes total = 0; total < 40 * kGiB;) {
    const Bytes bytes = 10 * kMiB + random() % (90 * kMiB);
    static_cast<void>(pool().allocate(bytes, stream));
    static_cast<void>(pool().allocate(2048, stream));
    total += bytes;
  }
  expect_few_pages_for_40_gib();
}

TEST_F(RegionsPages, LeaveASmallRegionSmall) {
  static_cast<void>(in_region(512));
  EXPECT_EQ(pool().stats().reserved_bytes, 2 * kMiB);
  for (int i = 0; i < 400; ++i) {
    static_cast<void>(in_region(3 * kMiB));
    const Stats stats = pool().stats();
    ASSERT_LE(stats.reserved_bytes, stats.live_bytes + stats.live_bytes / 15 + 4 * kMiB);
  }
}

TEST_F(RegionsPages, HaveTheSizeThatTheSettingsName) {
  settings.page_size = 4 * kMiB;
  static_cast<void>(in_region(kGiB));
  EXPECT_EQ(sim::resources().mappings, 256U);
  pause_and_resume(Contents::drop);
  EXPECT_EQ(sim::resources().mappings, 256U);
}

TEST_F(RegionsPages, ServeAgainAndMergeOnceTheyAreFree) {
  std::vector<void*> blocks(32);
  for (void*& block : blocks) block = in_region(48 * kMiB);
  const Stats before = pool().stats();
  for (void* block : blocks) pool().deallocate(block, stream);
  void* all = in_region(32 * 48 * kMiB);
  EXPECT_EQ(pool().stats().driver_allocations, before.driver_allocations);
  pool().deallocate(all, stream);
  EXPECT_EQ(pool().trim(), before.reserved_bytes);
}

TEST_F(RegionsPages, ShrinkToTheLiveBlocksInAPause) {
  std::vector<void*> blocks(256);
  for (void*& block : blocks) block = in_region(32 * kMiB);
  for (std::size_t i = 0; i < blocks.size(); i += 2) pool().deallocate(blocks[i], stream);
  pool().trim();
  EXPECT_GT(pool().stats().reserved_bytes, 7 * kGiB);
  pause_and_resume(Contents::drop);
  EXPECT_EQ(pool().stats().reserved_bytes, 4 * kGiB);
}

TEST_F(RegionsPages, KeepEveryBlockWholeThroughChurnAndPauses) {
  struct Live {
    void* block;
    Bytes bytes;
    unsigned char value;
  };
  settings.limit = 96 * kMiB;
  std::vector<Live> live;
  std::mt19937 random(2);
  const auto free_one = [&] {
    std::swap(live[random() % live.size()], live.back());
    pool().deallocate(live.back().block, stream);
    live.pop_back();
  };
  for (int round = 0; round < 12; ++round) {
    for (int step = 0; step < 40; ++step) {
      if (live.size() == 16) free_one();
      const Bytes bytes = 1 + random() % (Bytes{512} << random() % 14);
      const auto value = static_cast<unsigned char>(random());
      live.push_back({filled_in_region(bytes, value), bytes, value});
      static_cast<void>(use_and_free(bytes, stream));
    }
    pause(name, Contents::keep);
    for (int i = 0; i < round % 4; ++i) free_one();
    resume(name);
    for (const Live& each : live) ASSERT_TRUE(is_filled(each.block, each.bytes, each.value));
  }
}

}  // namespace
}  // namespace warmpool
