// The pure functions that decide how much memory the pool trades for speed.
#include <gtest/gtest.h>

#include "memory/page_sizes.hpp"
#include "order/lease_policy.hpp"
#include "pool/arena/ceilings.hpp"

namespace warmpool {
namespace {

constexpr LeaseRules kRules{.first = 4 * kMiB, .largest = kGiB, .frees_per_fence = 1024};
// A stream of this age may draw on half of the budget, and one of the next on three quarters.
constexpr std::uint64_t kYoung = 128;
constexpr std::uint64_t kOlder = 1024;

struct LeaseCase {
  const char* name;
  LeaseTerms terms;
  LeaseHistory history;
  Bytes lease;
  LeaseRules rules = kRules;
};

// The stream has filled its lease for each fence, with many small blocks.
constexpr LeaseHistory filled(Bytes lease, Bytes surrendered = 0, std::uint64_t age = kYoung) {
  return {.lease = lease,
          .age = age,
          .frees = 100 * kFencesPerReview,
          .fenced = lease * kFencesPerReview,
          .largest_fence = lease,
          .surrendered = surrendered};
}

// The stream has fenced each free of one size.
constexpr LeaseHistory one_by_one(Bytes block, Bytes surrendered) {
  return {.age = kYoung,
          .frees = kFencesPerReview,
          .fenced = block * kFencesPerReview,
          .largest_fence = block,
          .surrendered = surrendered};
}

constexpr LeaseTerms kSmall{.peak_live = 64 * kMiB, .budget = 600 * kMiB};
constexpr LeaseTerms kLarge{.peak_live = 4 * kGiB, .budget = 3 * kGiB};

constexpr LeaseHistory with(LeaseHistory history, Bytes LeaseHistory::*field, Bytes value) {
  history.*field = value;
  return history;
}

const std::array kLeaseCases = {
    LeaseCase{"DoublesWhileTheStreamReusesAll", kSmall, filled(16 * kMiB), 32 * kMiB},
    LeaseCase{"HalvesWhenOthersTakeAQuarter", kSmall, filled(16 * kMiB, 128 * kMiB), 8 * kMiB},
    LeaseCase{"StaysWhenOthersTakeSome", kSmall, filled(16 * kMiB, 80 * kMiB), 16 * kMiB},
    LeaseCase{"StaysWhileTheStreamOnlyPilesUp", kSmall,
              with(filled(16 * kMiB), &LeaseHistory::free_bytes, 512 * kMiB), 16 * kMiB},
    LeaseCase{"StaysOnceFencesAreRare", kSmall,
              with(filled(16 * kMiB), &LeaseHistory::frees, 1024 * kFencesPerReview), 16 * kMiB},
    LeaseCase{"IsNeverBelowTheFirst", kSmall, filled(4 * kMiB, 128 * kMiB), 4 * kMiB},
    LeaseCase{"IsAtLeastAPartOfThePeak", kLarge, filled(4 * kMiB, 128 * kMiB), 128 * kMiB},
    LeaseCase{"JumpsToTheBlocksThatAreReused", kSmall, one_by_one(100 * kMiB, 0), 200 * kMiB},
    LeaseCase{"CoversAFewBlocksThatOthersTake", kSmall, one_by_one(10 * kMiB, 320 * kMiB),
              30 * kMiB},
    LeaseCase{"ButOnlyInAThirdOfTheShare", kSmall, one_by_one(90 * kMiB, 2880 * kMiB), 100 * kMiB},
    LeaseCase{"StopsAtHalfTheBudgetForAYoungStream", kSmall, filled(256 * kMiB), 300 * kMiB},
    LeaseCase{"GoesFurtherForAnOlderOne", kSmall, filled(256 * kMiB, 0, kOlder), 450 * kMiB},
    LeaseCase{"IsSharedAmongActiveStreams",
              {.budget = 600 * kMiB, .streams = 10},
              filled(256 * kMiB),
              30 * kMiB},
    LeaseCase{"IsNoneOnceStreamsOfItsAgeHaveStrandedTheirPart",
              {.budget = 600 * kMiB, .stranded = 300 * kMiB},
              filled(16 * kMiB),
              0},
    LeaseCase{"IsStillThereForAStreamThatOutlivesThem",
              {.budget = 600 * kMiB, .stranded = 300 * kMiB},
              filled(256 * kMiB, 0, kOlder),
              150 * kMiB},
    LeaseCase{"StopsAtTheLargest", kLarge, filled(kGiB), kGiB},
    LeaseCase{"IsSmallBesideOtherStreamsWithCompact",
              {.peak_live = 4 * kGiB, .budget = 3 * kGiB, .streams = 2},
              filled(256 * kMiB),
              24 * kMiB,
              {.first = 4 * kMiB, .largest = kGiB, .frees_per_fence = 1024, .compact = true}},
};

class TheNextLease : public testing::TestWithParam<LeaseCase> {};
INSTANTIATE_TEST_SUITE_P(, TheNextLease, testing::ValuesIn(kLeaseCases),
                         [](const auto& each) { return each.param.name; });

TEST_P(TheNextLease, IsAsListed) {
  const LeaseCase& row = GetParam();
  // A cube root may be a hair off, which the rounding makes one unit.
  EXPECT_NEAR(static_cast<double>(next_lease(row.rules, row.terms, row.history)),
              static_cast<double>(row.lease), kUnit);
}

TEST(Ceilings, LeaveRoomForTheLiveBytesBesideAWholeBudgetThatIsStranded) {
  for (Bytes peak = kUnit; peak < 1024 * kGiB; peak *= 3) {
    for (const bool several_threads : {false, true}) {
      for (const bool pinned : {false, true}) {
        const Ceilings ceilings =
            ceilings_for({.peak_live = peak, .several_threads = several_threads},
                         {.reuse_needs_finished = pinned});
        EXPECT_EQ(ceilings.bound, 2 * peak + 256 * kMiB);
        EXPECT_LT(ceilings.ample, ceilings.bound);
        EXPECT_LE(ceilings.unmoved, ceilings.bound);
        EXPECT_LE(peak + lease_budget(peak) + 128 * kMiB, ceilings.bound);
      }
    }
  }
}

TEST(Ceilings, LetThePoolGrowToItsBoundRatherThanMovePagesOften) {
  const Demand calm{.peak_live = kGiB, .allocations = 1'000'000, .page_moves = 1000};
  const Demand restless{.peak_live = kGiB, .allocations = 1'000'000, .page_moves = 3000};
  EXPECT_EQ(ceilings_for(calm, {}).unmoved, ceilings_for(calm, {}).ample);
  EXPECT_EQ(ceilings_for(restless, {}).unmoved, ceilings_for(restless, {}).bound);
  EXPECT_EQ(ceilings_for(restless, {.compact = true}).unmoved, kGiB + kGiB / 50);
}

TEST(Ceilings, MakeRoomForAWarmUpAndForGraphs) {
  EXPECT_EQ(ceilings_for({.peak_live = kGiB, .warm = 8 * kGiB, .out_of_reach = kGiB}, {}).bound,
            9 * kGiB + 256 * kMiB);
}

TEST(PageSizes, FollowTheBlockUnlessOneIsSet) {
  const PageSizes chosen = PageSizes::choose(80 * kGiB, 2 * kMiB, std::nullopt, false);
  EXPECT_EQ(chosen.for_block(6 * kMiB), 2 * kMiB);
  EXPECT_EQ(chosen.for_block(64 * kMiB), 8 * kMiB);
  EXPECT_EQ(chosen.for_block(2 * kGiB), 32 * kMiB);
  const PageSizes set = PageSizes::choose(80 * kGiB, 2 * kMiB, 16 * kMiB, false);
  EXPECT_EQ(set.for_block(kUnit), 16 * kMiB);
  EXPECT_EQ(set.for_block(2 * kGiB), 16 * kMiB);
  EXPECT_EQ(PageSizes::choose(4 * kGiB, 2 * kMiB, std::nullopt, false).largest, 4 * kMiB);
}

}  // namespace
}  // namespace warmpool
