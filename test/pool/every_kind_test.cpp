// What holds for every kind of memory.
#include <array>
#include <random>
#include <thread>

#include "pool/graph.hpp"
#include "pool/kinds_under_test.hpp"

namespace warmpool {
namespace {

class EveryKind : public PoolTest, public testing::WithParamInterface<KindUnderTest> {
 protected:
  EveryKind() { settings.backing = kind.backing; }

  // A block that the host has written, if it can, with work pending on it.
  void* take(Bytes bytes, CUstream on) {
    void* block = kind.allocate(pool(), bytes, on);
    if (traits.reuse_needs_finished) sim::host_use(block, bytes);
    sim::use(on, block, bytes);
    return block;
  }
  void give(void* block, CUstream on) { (pool().*kind.free_on)(block, on); }
  void give(void* block) { (pool().*kind.free)(block); }
  void* take_and_give(Bytes bytes, CUstream on) {
    void* block = take(bytes, on);
    give(block, on);
    return block;
  }

  bool owns(const void* block) { return (pool().*kind.owns)(block); }
  Bytes trim() { return (pool().*kind.trim)(0); }
  void set_limit(std::optional<Amount> limit) { (pool().*kind.set_limit)(limit); }
  Stats stats() { return (pool().*kind.stats)(); }

  const KindUnderTest& kind = GetParam();
  const KindTraits& traits = kKinds.at(kind.row);
};
INSTANTIATE_TEST_SUITE_P(, EveryKind, testing::ValuesIn(kKindsUnderTest),
                         [](const auto& each) { return each.param.name; });

TEST_P(EveryKind, ZeroBytesAndNullNeedNoMemory) {
  EXPECT_EQ(kind.allocate(pool(), 0, stream), nullptr);
  give(nullptr);
  give(nullptr, stream);
  EXPECT_EQ(stats().reserved_bytes, 0U);
}

TEST_P(EveryKind, ABlockIsAlignedAndCountsUnderItsOwnKindAlone) {
  for (const Bytes bytes : kSizes) {
    void* const block = take(bytes - 3, stream);
    EXPECT_EQ(number(address_of(block)) % 512, 0U);
    for (const KindUnderTest& each : kKindsUnderTest) {
      const bool same = kKinds.at(each.row).kind == traits.kind;
      EXPECT_EQ((pool().*each.owns)(block), same) << each.name;
      EXPECT_EQ((pool().*each.stats)().live_blocks, same ? 1U : 0U) << each.name;
      if (!same) {
        EXPECT_REFUSED((pool().*each.free)(block), "not from this pool");
      }
    }
    give(block);
    EXPECT_FALSE(owns(block));
  }
}

TEST_P(EveryKind, AFreeWithoutAStreamWaitsAndItsBlockServesAnyStream) {
  void* const block = take(16 * kMiB, stream);
  give(block);
  EXPECT_OK(cuStreamQuery(stream));
  EXPECT_EQ(take(16 * kMiB, other), block);
}

TEST_P(EveryKind, AFreeOnAStreamDoesNotWaitAndServesOthersOnlyOnceFinished) {
  void* const block = take_and_give(16 * kMiB, stream);
  EXPECT_EQ(cuStreamQuery(stream), CUDA_ERROR_NOT_READY);
  EXPECT_NE(take(16 * kMiB, other), block);
  sim::finish(stream);
  EXPECT_EQ(take(16 * kMiB, other), block);
}

TEST_P(EveryKind, ARecordedStreamHoldsTheBlock) {
  void* const block = take(16 * kMiB, other);
  pool().record_use(block, other);
  give(block, stream);
  sim::finish(stream);
  EXPECT_NE(take(16 * kMiB, stream), block);
  sim::finish(other);
  EXPECT_EQ(take(16 * kMiB, stream), block);
}

TEST_P(EveryKind, ABadPointerIsRefusedAndChangesNothing) {
  char* const block = static_cast<char*>(take(16 * kKiB, stream));
  EXPECT_REFUSED(give(block + 512), "into the block");
  EXPECT_TRUE(owns(block));
  give(block, stream);
  EXPECT_REFUSED(give(block, stream), "freed already");
  EXPECT_EQ(stats().deallocations, 1U);
}

TEST_P(EveryKind, TheLimitHoldsAndItsErrorNamesTheCallThatSetIt) {
  set_limit(64 * kMiB);
  for (const Bytes bytes : {40 * kMiB, 60 * kMiB, 8 * kMiB, 40 * kMiB})
    take_and_give(bytes, stream);
  void* const block = take(40 * kMiB, stream);
  constexpr std::array kCalls{"pool.set_limit(", "pool.set_pinned_limit(",
                              "pool.set_managed_limit(", "pool.set_pinned_limit("};
  EXPECT_OUT_OF_MEMORY(take(40 * kMiB, stream), kCalls.at(kind.row));
  EXPECT_EQ(stats().failed_allocations, 1U);
  EXPECT_LE(stats().peak_reserved_bytes, 64 * kMiB);
  give(block, stream);
  set_limit(8 * kMiB);
  EXPECT_LE(stats().reserved_bytes, 8 * kMiB);
  set_limit(std::nullopt);
  EXPECT_NE(take(80 * kMiB, stream), nullptr);
}

TEST_P(EveryKind, ATrimWaitsForWorkAndGivesEverythingBack) {
  for (const Bytes bytes : kSizes) take_and_give(bytes, stream);
  const Bytes reserved = stats().reserved_bytes;
  EXPECT_EQ(trim(), reserved);
  EXPECT_EQ(stats().reserved_bytes, 0U);
}

TEST_P(EveryKind, ABlockFreedInACaptureIsKeptWhileTheGraphExists) {
  for (const CUstreamCaptureMode mode : kCaptureModes) {
    Graph graph(
        stream, [&] { take_and_give(4 * kMiB, stream); }, mode);
    trim();
    EXPECT_EQ(stats().graph_bytes, 4 * kMiB);
    graph.launch(stream);
    take_and_give(4 * kMiB, other);
    graph.destroy();
    trim();
    EXPECT_EQ(stats().reserved_bytes, 0U);
  }
}

TEST_P(EveryKind, AResetEndsTheBlocksAndTheirShareOfTheLimit) {
  set_limit(64 * kMiB);
  void* const block = take(40 * kMiB, stream);
  EXPECT_OK(cuDevicePrimaryCtxReset(0));
  enter_device(0);
  EXPECT_FALSE(owns(block));
  EXPECT_REFUSED(give(block), "before a device reset");
  EXPECT_NE(take(40 * kMiB, new_stream()), nullptr);
  EXPECT_EQ(stats().live_blocks, 1U);
}

TEST_P(EveryKind, AWarmedLoopNeverAsksTheDriver) {
  if (kind.warm_blocks == nullptr) GTEST_SKIP() << "a warm-up cannot list such blocks";
  WarmUp plan;
  plan.*kind.warm_blocks = {{5 * kMiB, 1}};
  pool().warm_up(plan);
  for (int i = 0; i < 100; ++i) {
    take_and_give(5 * kMiB, stream);
    sim::finish(stream);
  }
  EXPECT_EQ(stats().driver_allocations_since_warm_up, 0U);
}

TEST_P(EveryKind, RandomSizesOnThreadsAreSafeAndKeepToTheBound) {
  finish_work_when_polled();
  pool();
  std::vector<std::thread> threads;
  for (unsigned seed = 0; seed < 3; ++seed) {
    threads.emplace_back([&, seed, on = new_stream()] {
      std::mt19937 random(seed);
      std::vector<void*> live(4);
      for (int step = 0; step < 300; ++step) {
        void*& block = live[random() % live.size()];
        give(block, on);
        block = take((random() % 4096 + 1) << random() % 12, on);
      }
      for (void* block : live) give(block, on);
    });
  }
  for (std::thread& thread : threads) thread.join();
  const Stats after = stats();
  EXPECT_EQ(after.live_blocks, 0U);
  EXPECT_LE(after.peak_reserved_bytes, 2 * after.peak_live_bytes + 256 * kMiB);
}

}  // namespace
}  // namespace warmpool
