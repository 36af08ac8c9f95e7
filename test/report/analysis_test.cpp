#include <gmock/gmock.h>

#include <random>

#include "report/page.hpp"
#include "report/script.hpp"

namespace warmpool::report {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::vector<std::pair<std::string, Bytes>> named(const PoolReport& pool, const Holdings& holdings) {
  std::vector<std::pair<std::string, Bytes>> rows;
  for (const HolderShare& share : holdings.largest) {
    rows.emplace_back(pool.holders.at(static_cast<std::size_t>(share.holder)), share.bytes);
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
  EXPECT_THAT(named(pool, pool.at_peak),
              ElementsAre(std::pair("cache", 2 * kGiB), std::pair("weights", kGiB)));
  EXPECT_EQ(pool.at_peak.largest[0].stacks.at(0).bytes, kGiB / 2);
  EXPECT_THAT(named(pool, pool.at_end), ElementsAre(std::pair("weights", kGiB)));
}

TEST(ReportAnalysis, UntaggedBlocksAreHeldByTheirCallSiteOrSizeAndStream) {
  Script script;
  script.recording.streams = 2;
  script.allocate(0, 4 * kMiB, script.label("", {"resize", "main"}));
  script.allocate(4 * kMiB, 3 * kMiB);
  script.allocate(8 * kMiB, 3 * kMiB - 1);
  script.recording.events.back().stream = 1;
  const PoolReport pool = script.report().pools.at(0);
  EXPECT_THAT(pool.holders,
              ElementsAre("from resize", "untagged blocks of 2 MiB to 4 MiB, stream 0",
                          "untagged blocks of 2 MiB to 4 MiB, stream 1"));
}

TEST(ReportAnalysis, CallSitesBehindOneWrapperAreToldApart) {
  Script script;
  script.allocate(0, 3 * kMiB, script.label("", {"gpu_malloc", "load", "main"}));
  script.allocate(4 * kMiB, 2 * kMiB, script.label("", {"gpu_malloc", "grow", "train"}));
  script.allocate(8 * kMiB, kMiB, script.label("", {"gpu_malloc", "grow", "test"}));
  EXPECT_THAT(script.report().pools.at(0).holders,
              ElementsAre("from load through gpu_malloc", "from train through gpu_malloc",
                          "from test through gpu_malloc"));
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
  EXPECT_LT(pool.columns.size(), 600U);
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
  EXPECT_THAT(named(pool, pool.at_peak),
              ElementsAre(std::pair("cache", 2 * kGiB), std::pair("untagged blocks", kGiB)));
}

}  // namespace
}  // namespace warmpool::report
