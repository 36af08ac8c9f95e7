// What a miss costs does not follow the number of free spans.
#include "cost/steps.hpp"
#include "pool/fixture.hpp"

namespace warmpool {
namespace {

class MissCosts : public PoolTest {
 protected:
  void SetUp() override {
    PoolTest::SetUp();
    if (!count_steps([] {})) GTEST_SKIP() << "this processor cannot be made to step";
  }

  // Of the first allocation after every other one of many blocks has been freed on `stream`.
  unsigned steps_beside_holes(std::size_t holes, Bytes hole, Bytes asked, bool on_other) {
    boot({});
    CUstream asker = on_other ? other : stream;
    use_and_free(512, asker);
    std::vector<void*> blocks(2 * holes);
    for (void*& block : blocks) block = pool().allocate(hole, stream);
    for (std::size_t i = 0; i < holes; ++i) pool().deallocate(blocks[2 * i], stream);
    sim::finish_all();
    return count_steps([&] { static_cast<void>(pool().allocate(asked, asker)); })->instructions;
  }
};

TEST_F(MissCosts, GrowthDoesNotWalkTheStreamsSpans) {
  const unsigned few = steps_beside_holes(500, 1100 * kKiB, 16 * kMiB, false);
  EXPECT_LE(steps_beside_holes(8000, 1100 * kKiB, 16 * kMiB, false), 2 * few);
}

TEST_F(MissCosts, CollectingDoesNotWalkAnotherStreamsSpans) {
  const unsigned few = steps_beside_holes(16000, 40 * kKiB, kMiB, true);
  EXPECT_LE(steps_beside_holes(128000, 40 * kKiB, kMiB, true), 2 * few);
}

}  // namespace
}  // namespace warmpool
