#include <gmock/gmock.h>

#include <random>

#include "report/page.hpp"
#include "report/script.hpp"

namespace warmpool::report {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::vector<std::pair<std::string, Bytes>> named(const PoolReport& pool, std::size_t moment) {
  std::vector<std::pair<std::string, Bytes>> rows;
  for (const Share& share : pool.holdings.by_holder) {
    if (share.held.bytes[moment] == 0) continue;
    rows.emplace_back(pool.holders.at(static_cast<std::size_t>(share.holder)),
                      share.held.bytes[moment]);
  }
  return rows;
}

Bytes there_at(const std::vector<Piece>& pieces, std::uint32_t moment) {
  Bytes bytes = 0;
  for (const Piece& piece : pieces) {
    if (piece.first <= moment && moment < piece.until) bytes += piece.bytes;
  }
  return bytes;
}

TEST(ReportAnalysis, OneTagIsOneHolderWhateverItsStacks) {
  const PoolReport pool = out_of_memory().report().pools.at(0);
  EXPECT_THAT(named(pool, kAtPeak),
              ElementsAre(std::pair("cache", 2 * kGiB), std::pair("weights", kGiB)));
  EXPECT_EQ(pool.holdings.by_stack.at(1).held.bytes[kAtPeak], kGiB / 2);
  EXPECT_THAT(named(pool, kAtEnd), ElementsAre(std::pair("weights", kGiB)));
}

TEST(ReportAnalysis, UntaggedBlocksAreHeldByTheirCallSiteOrSizeAndStream) {
  Script script;
  script.recording.streams = 2;
  script.recording.stream_names = {"293"};
  script.allocate(0, 4 * kMiB, script.label("", {"resize", "main"}));
  script.allocate(4 * kMiB, 3 * kMiB);
  script.allocate(8 * kMiB, 3 * kMiB - 1);
  script.recording.events.back().stream = 1;
  const PoolReport pool = script.report().pools.at(0);
  EXPECT_THAT(pool.holders, ElementsAre("resize", "untagged blocks of 2 MiB to 4 MiB, stream 293",
                                        "untagged blocks of 2 MiB to 4 MiB, stream 1"));
}

TEST(ReportAnalysis, CallSitesBehindOneWrapperAreToldApart) {
  Script script;
  script.allocate(0, 3 * kMiB, script.label("", {"gpu_malloc", "load", "main"}));
  script.allocate(4 * kMiB, 2 * kMiB, script.label("", {"gpu_malloc", "grow", "train"}));
  script.allocate(8 * kMiB, kMiB, script.label("", {"gpu_malloc", "grow", "test"}));
  EXPECT_THAT(named(script.report().pools.at(0), kAtPeak),
              ElementsAre(std::pair("load", 3 * kMiB), std::pair("grow", 3 * kMiB)));
}

TEST(ReportAnalysis, AWrapperOfAnyNameThatIsInEveryStackDoesNotMakeThemOneHolder) {
  Script script;
  script.allocate(0, 3 * kMiB, script.label("", {"get", "load", "main"}));
  script.allocate(4 * kMiB, 2 * kMiB, script.label("", {"get", "grow", "main"}));
  EXPECT_THAT(script.report().pools.at(0).holders,
              ElementsAre("load through get", "grow through get"));
}

TEST(ReportAnalysis, AFrameworksBlocksWithNoStackAreToldApartBySize) {
  Script script;
  const std::uint32_t torch = script.label("torch");
  script.allocate(0, 4 * kMiB, torch);
  script.allocate(4 * kMiB, kMiB, torch);
  EXPECT_THAT(script.report().pools.at(0).holders,
              ElementsAre("torch blocks of 2 MiB to 4 MiB", "torch blocks of 512 KiB to 1 MiB"));
}

TEST(ReportAnalysis, ALeakHasItsLineItsRateAndTheTimeUntilThePoolIsFull) {
  const PoolReport pool = leaking_job(100).report().pools.at(0);
  EXPECT_EQ(pool.diagnosis.cause, diagnosis::Cause::leak);
  ASSERT_EQ(pool.growing.size(), 1U);
  EXPECT_EQ(pool.growing[0].name, "evaluate (train.py:88)");
  EXPECT_NEAR(pool.growing[0].growth.bytes_per_second() / kMiB, 100, 5);
  // 3,144 MiB are left, of which a step needs 1,024.
  EXPECT_THAT(pool.seconds_until_full,
              testing::Optional(testing::AllOf(testing::Gt(19), testing::Lt(34))));
}

TEST(ReportAnalysis, TheChartStacksSteadyHoldersFirstAndGivesTinyOnesNoColour) {
  Script script = leaking_job(100);
  script.free(script.allocate(6 * kGiB, 128 * kKiB));
  const PoolReport pool = script.report().pools.at(0);
  EXPECT_THAT(std::vector(pool.holders.begin(), pool.holders.begin() + pool.coloured),
              ElementsAre("load (model.py:12)", "evaluate (train.py:88)", "step (train.py:60)"));
  EXPECT_THAT(pool.columns[pool.peak_column].coloured,
              ElementsAre(2 * kGiB, 99 * 30 * kMiB, kGiB, 0, 0, 0, 0, 0));
  EXPECT_THAT(pool.columns.back().last_coloured,
              ElementsAre(2 * kGiB, 3000 * kMiB, 0, 0, 0, 0, 0, 0));
}

TEST(ReportAnalysis, ABlockFreedOnAnotherStreamLeavesTheBandThatItCameFrom) {
  Script script;
  script.recording.streams = 2;
  RecordedEvent block = script.allocate(0, kMiB);
  block.stream = 1;
  script.free(block);
  EXPECT_THAT(script.report().pools.at(0).columns.back().last_coloured, testing::Each(0U));
}

TEST(ReportAnalysis, RepeatedFailuresAreOneRowThatKeepsTheFirst) {
  const PoolReport pool = leaking_job(3000).report().pools.at(0);
  ASSERT_EQ(pool.failed.size(), 1U);
  const Failures& row = pool.failed[0];
  EXPECT_EQ(row.count, 3000U - 171);
  EXPECT_EQ(row.first.at, (2 + 3 * 171 + 1) * std::uint64_t{100'000'000});
  EXPECT_EQ(pool.columns[row.first.column].at, row.first.at);
  EXPECT_EQ(row.last_at, pool.columns.back().at);
  EXPECT_EQ(row.least_bytes, kGiB);
  EXPECT_EQ(row.most_bytes, 3 * kGiB / 2);
}

TEST(ReportAnalysis, PeaksOfOneEventSurviveDownsampling) {
  Script script;
  for (int round = 0; round < 20'000; ++round) {
    script.free(script.allocate(0, round == 7777 ? kGiB : kMiB));
    if (round != 12'345) continue;
    script.add(Op::reserve, 0, 2 * kGiB);
    script.add(Op::release, 0, 2 * kGiB);
  }
  const PoolReport pool = script.report().pools.at(0);
  EXPECT_LT(pool.columns.size(), 1300U);
  EXPECT_EQ(pool.columns[pool.peak_column].live, kGiB);
  EXPECT_EQ(there_at(pool.map.blocks, pool.peak_column), kGiB);
  EXPECT_EQ(pool.peak_reserved, 2 * kGiB);
}

TEST(ReportAnalysis, TheMapAgreesWithTheChartAtEveryMoment) {
  std::mt19937 random(1);
  Script script;
  std::vector<RecordedEvent> blocks(64);
  script.add(Op::reserve, 0, blocks.size() * kMiB);
  std::vector<bool> reserved(blocks.size(), true);
  for (int step = 0; step < 5000; ++step) {
    const Bytes slot = random() % blocks.size();
    if (blocks[slot].bytes != 0) {
      script.free(std::exchange(blocks[slot], {}));
    } else if (reserved[slot] && random() % 3 != 0) {
      blocks[slot] = script.allocate(slot * kMiB, 1 + random() % kMiB);
    } else {
      script.add(reserved[slot] ? Op::release : Op::reserve, slot * kMiB, kMiB);
      reserved[slot] = !reserved[slot];
    }
  }
  const PoolReport pool = script.report().pools.at(0);
  for (std::uint32_t moment = 0; moment < pool.columns.size(); ++moment) {
    ASSERT_EQ(there_at(pool.map.blocks, moment), pool.columns[moment].live) << moment;
    ASSERT_EQ(there_at(pool.map.reserved, moment), pool.columns[moment].reserved) << moment;
  }
}

TEST(ReportAnalysis, BlocksTooManyToListAreDrawnInSum) {
  Script script;
  constexpr Bytes kBlocks = 100'000;
  script.add(Op::reserve, 0, 2 * kBlocks * kKiB);
  for (Bytes block = 0; block < kBlocks; ++block) script.allocate(2 * block * kKiB, kKiB);
  const PoolReport pool = script.report().pools.at(0);
  const Remainder& remainder = pool.map.remainder;
  EXPECT_EQ(pool.map.blocks.size() + remainder.blocks, kBlocks);
  Bytes levels = 0;
  for (const char level : remainder.live.substr(pool.peak_column * remainder.cells)) {
    levels += static_cast<Bytes>(level - 'a');
  }
  // Levels are rounded up.
  const Bytes drawn = levels * pool.map.bytes / remainder.cells / 25;
  EXPECT_GE(drawn, remainder.blocks * kKiB * 99 / 100);
  EXPECT_LE(drawn, remainder.blocks * kKiB + pool.map.bytes / 25);
}

TEST(ReportAnalysis, ThePageStaysUnderTenMebibytesWithManyPoolsLabelsAndBlocks) {
  Script script;
  script.recording.pools.resize(kMostPools + 4, script.recording.pools[0]);
  const std::string longest(300, '<');
  for (int label = 0; label < 2000; ++label) {
    script.label(std::to_string(label) + longest, std::vector<std::string>(20, longest));
  }
  for (Bytes block = 0; block < 140'000; ++block) {
    script.pool = static_cast<std::uint16_t>(block % script.recording.pools.size());
    script.add(Op::reserve, block << 40, Bytes{1} << 39);
    script.allocate(block << 40, Bytes{1} << 39, static_cast<std::uint32_t>(1 + block % 1999));
  }
  const Report report = script.report();
  EXPECT_EQ(report.pools_left_out, 4U);
  EXPECT_LT(to_page(report).size(), 10 * kMiB);
}

TEST(ReportAnalysis, ThePoolThatFailedComesFirst) {
  Script script;
  script.recording.pools.push_back({MemoryKind::pinned, 0, "", "slabs", 64 * kGiB});
  script.allocate(0, kGiB);
  script.pool = 1;
  script.add(Op::reserve, 0, 8 * kMiB);
  script.allocate(0, 8 * kMiB);
  script.add(Op::failure, 0, 2 * kMiB);
  const Report report = script.report();
  ASSERT_EQ(report.pools.size(), 2U);
  EXPECT_EQ(report.pools[0].advice.at(0).line, "WARMPOOL_PINNED_LIMIT=10MiB");
}

TEST(ReportAnalysis, AManagedPoolMayExceedTheDeviceAndGetsItsOwnLimitAndWarmUp) {
  Script script;
  script.recording.pools = {{MemoryKind::managed, 1, "Test GPU", "whole", 208 * kGiB}};
  script.add(Op::reserve, 0, 96 * kGiB);
  script.allocate(0, 96 * kGiB);
  script.add(Op::failure, 0, 4 * kGiB);
  const PoolReport pool = script.report().pools.at(0);
  EXPECT_EQ(pool.name, "Managed memory of device 1");
  ASSERT_EQ(pool.advice.size(), 2U);
  EXPECT_EQ(pool.advice[0].line, "WARMPOOL_MANAGED_LIMIT=102400MiB");
  EXPECT_THAT(pool.advice[1].reason, HasSubstr("WarmUp::managed_blocks"));
}

TEST(ReportAnalysis, NoLimitIsAdvisedThatTheDeviceCannotHold) {
  Script script = out_of_memory();
  script.recording.pools[0].total_bytes = 9 * kGiB / 2;
  const std::vector<Advice> advice = script.report().pools.at(0).advice;
  ASSERT_EQ(advice.size(), 1U);
  EXPECT_THAT(advice[0].reason, HasSubstr("needs 5.0 GiB at once, but the device has 4.5 GiB"));
  EXPECT_EQ(advice[0].line, "");
}

TEST(ReportAnalysis, ASnapshotWithoutBlocksStillNamesItsHolders) {
  Snapshot snapshot = failed_snapshot();
  snapshot.pools[0].blocks.clear();
  const PoolReport pool = report_on(snapshot, "a.json").pools.at(0);
  EXPECT_THAT(named(pool, kAtPeak),
              ElementsAre(std::pair("cache", 2 * kGiB), std::pair("untagged blocks", kGiB)));
}

}  // namespace
}  // namespace warmpool::report
