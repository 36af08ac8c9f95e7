// Large blocks that one stream allocates and another frees; see Note [Hand-off].
#include <thread>

#include "pool/fixture.hpp"

namespace warmpool {
namespace {

constexpr Bytes kFrame = 10 * kMiB;
constexpr unsigned kBlocksARound = 1024;

class HandOffs : public PoolTest {
 protected:
  struct Costs {
    std::uint64_t fences = 0;
    std::uint64_t queries = 0;
    std::uint64_t misses = 0;
  };

  void SetUp() override {
    PoolTest::SetUp();
    pairs_.emplace_back(stream, other);
  }

  void add_pair() { pairs_.emplace_back(new_stream(), new_stream()); }

  void hand_over(std::size_t pair = 0) {
    const auto [producer, consumer] = pairs_[pair];
    pool().deallocate(pool().allocate(kFrame, producer), consumer);
  }

  Costs round() {
    const auto now = [&] {
      const Stats stats = pool().stats();
      return Costs{stats.fences, sim::calls("cuEventQuery"),
                   stats.allocations - stats.thread_cache_hits - stats.stream_heap_hits};
    };
    const Costs before = now();
    for (std::size_t i = 0; i < kBlocksARound; ++i) hand_over(i % pairs_.size());
    const Costs after = now();
    return {after.fences - before.fences, after.queries - before.queries,
            after.misses - before.misses};
  }

  // Batches follow the clock, so a busy machine takes more rounds to get there.
  Costs settle() {
    Costs costs = round();
    for (int i = 0;
         i < 200 && (costs.fences > kBlocksARound / 15 || costs.misses > kBlocksARound / 12); ++i)
      costs = round();
    return costs;
  }

 private:
  std::vector<std::pair<CUstream, CUstream>> pairs_;
};

TEST_F(HandOffs, InQuickSuccessionShareTheirFencesAndMisses) {
  for (int pairs = 1; pairs < 8; ++pairs) add_pair();
  const Costs costs = settle();
  EXPECT_LE(costs.fences, kBlocksARound / 15);
  EXPECT_LE(costs.queries, kBlocksARound / 8);
  EXPECT_LE(costs.misses, kBlocksARound / 12);
  EXPECT_LE(pool().stats().peak_reserved_bytes, Bytes{8} * 36 * kFrame);
}

TEST_F(HandOffs, ThatHavePiledUpAreStillTakenInBatches) {
  constexpr std::uint64_t kMostOfThem = 192;
  std::vector<void*> blocks(512);
  for (void*& block : blocks) block = pool().allocate(kFrame, stream);
  std::uint64_t hits = 0;
  // A pause of the machine's may end the batches.
  for (int attempt = 0; attempt < 10 && hits < kMostOfThem; ++attempt) {
    settle();
    // Every other one, so that they do not merge.
    for (std::size_t i = 0; i < blocks.size(); i += 2) pool().deallocate(blocks[i], other);
    const std::uint64_t before = pool().stats().stream_heap_hits;
    for (std::size_t i = 0; i < blocks.size(); i += 2) blocks[i] = pool().allocate(kFrame, stream);
    hits = pool().stats().stream_heap_hits - before;
  }
  EXPECT_GE(hits, kMostOfThem);
  for (void* block : blocks) pool().deallocate(block, stream);
}

TEST_F(HandOffs, ThatHaveEndedLeaveTheProducerNoClaim) {
  ASSERT_LE(settle().fences, kBlocksARound / 15);
  pool().trim();
  constexpr std::size_t kBlocks = 25;
  CUstream third = new_stream();
  for (int turn = 0; turn < 6; ++turn) {
    CUstream own = turn % 2 == 0 ? stream : third;
    std::vector<void*> blocks(kBlocks);
    for (void*& block : blocks) block = pool().allocate(kFrame, own);
    for (void* block : blocks) pool().deallocate(block, own);
  }
  EXPECT_LE(pool().stats().reserved_bytes, kBlocks * kFrame * 5 / 4);
}

TEST_F(HandOffs, InBatchesStillWaitForTheConsumersWork) {
  ASSERT_LE(settle().fences, kBlocksARound / 15);
  for (int frame = 0; frame < 200; ++frame) {
    void* const block = busy_block(kFrame, stream);
    order(stream, other);
    sim::use(other, block, kFrame);
    pool().deallocate(block, other);
    if (frame % 50 == 49) sim::finish_all();
  }
  EXPECT_NO_VIOLATION();
}

TEST_F(HandOffs, AtAFrameRateHoldNothingBack) {
  for (int frame = 0; frame < 200; ++frame) {
    hand_over();
    std::this_thread::sleep_for(std::chrono::microseconds(100));
  }
  EXPECT_LE(pool().stats().peak_reserved_bytes, 3 * kFrame);
}

TEST_F(HandOffs, ThatSlowDownAreFencedSoonAgain) {
  ASSERT_LE(settle().fences, kBlocksARound / 15);
  const std::uint64_t fences = pool().stats().fences;
  // Any 32 fences now take long enough for the lease to lapse.
  while (pool().stats().fences < fences + 64) {
    hand_over();
    std::this_thread::sleep_for(std::chrono::microseconds(100));
  }
  EXPECT_LE(pool().stats().unfenced_bytes, 2 * kFrame);
}

TEST_F(HandOffs, StayWithinAWarmUp) {
  pool().warm_up({20 * kFrame});
  for (int i = 0; i < 4; ++i) round();
  EXPECT_EQ(pool().stats().driver_allocations_since_warm_up, 0U);
}

TEST_F(HandOffs, UnderALimitNeverWaitForTheDevice) {
  settings.limit = 8 * kFrame;
  for (int i = 0; i < 4; ++i) round();
  EXPECT_EQ(pool().stats().context_waits, 0U);
}

TEST_F(HandOffs, FollowALoweredLimit) {
  ASSERT_LE(settle().fences, kBlocksARound / 15);
  pool().set_limit(32 * kFrame);
  round();
  EXPECT_GE(round().fences, kBlocksARound / 4);
}

TEST_F(HandOffs, InACompactPoolAreNotBatched) {
  settings.compact = true;
  for (int i = 0; i < 4; ++i) round();
  EXPECT_LE(pool().stats().peak_reserved_bytes, 3 * kFrame);
}

}  // namespace
}  // namespace warmpool
