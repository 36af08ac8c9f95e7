// What `observe` predicts, records and refuses.
#include <regex>

#include "formats/trace/trace.hpp"
#include "preload/clients.hpp"
#include "trace/scratch_folder.hpp"

namespace warmpool {
namespace {

using testing::HasSubstr;

struct HitsAndMisses {
  int hits = -1;
  int misses = -1;
};

HitsAndMisses row_of(const Words& flags, const std::string& workload, const std::string& kind) {
  const Outcome outcome = run(flags, {client("workloads"), workload, kind});
  EXPECT_EQ(outcome.out, "done\n");
  std::smatch row;
  if (!std::regex_search(outcome.err, row, std::regex("  " + kind + " memory +(\\d+) +(\\d+) "))) {
    ADD_FAILURE() << outcome.err;
    return {};
  }
  return {std::stoi(row[1]), std::stoi(row[2])};
}

// Without `idle-release`, a busy machine changes neither figure.
void expect_prediction(const std::string& workload, const std::string& kind, int tolerance = 0) {
  const HitsAndMisses real = row_of({"--summary", "--idle-release", "off"}, workload, kind);
  const HitsAndMisses predicted = row_of({"--observe", "--idle-release", "off"}, workload, kind);
  EXPECT_NEAR(predicted.hits, real.hits, tolerance) << workload;
  EXPECT_EQ(predicted.hits + predicted.misses, real.hits + real.misses) << workload;
}

class PredictedHits : public testing::TestWithParam<std::string> {};

TEST_P(PredictedHits, AreThoseOfTheCacheInASteadyLoop) {
  expect_prediction("steady", GetParam());
  expect_prediction("large-and-small", GetParam());
}

TEST_P(PredictedHits, AreThoseOfTheCacheForGrowingBlocks) {
  expect_prediction("growing", GetParam());
  // A thread's cache keeps up to two regions' worth of outgrown pinned blocks from merging.
  expect_prediction("growing-small", GetParam(), GetParam() == "pinned" ? 2 : 0);
}

TEST_P(PredictedHits, AreThoseOfTheCacheForBlocksUsedOnce) {
  expect_prediction("used-once", GetParam());
}

TEST_P(PredictedHits, AreThoseOfTheCachePastItsBound) {
  expect_prediction("past-the-bound", GetParam());
}

TEST_P(PredictedHits, AreThoseOfTheCacheAcrossResets) { expect_prediction("resets", GetParam()); }

// The model leaves out the size of a thread's cache, and which of the pool's heaps has each span.
TEST_P(PredictedHits, AreWithinTwoPercentOfTheCachesForMixedSizes) {
  expect_prediction("mixed", GetParam(), 20);
}

INSTANTIATE_TEST_SUITE_P(Preload, PredictedHits, testing::Values("device", "pinned", "managed"),
                         [](const auto& test) { return test.param; });

TEST(PreloadObserve, PromisesNoReuseOfAnExportedBlock) {
  expect_prediction("exported", "device");
  EXPECT_EQ(row_of({"--observe"}, "exported", "device").hits, 0);
}

TEST(PreloadObserve, PromisesNoReuseOfABlockThatWouldHaveGoneBackWhenIdle) {
  EXPECT_EQ(row_of({"--observe", "--idle-release", "20ms"}, "pause", "device").hits, 0);
  EXPECT_EQ(row_of({"--observe", "--idle-release", "1h"}, "pause", "device").hits, 1);
}

TEST(PreloadObserve, AFreeBesideACaptureLeavesItWhole) {
  EXPECT_EQ(run({"--observe"}, {client("workloads"), "free-beside-a-capture", "device"}).out,
            "done\n");
}

TEST(PreloadObserve, RecordsATraceThatReplaysAndReports) {
  const ScratchFolder folder;
  const std::string trace = folder.path() / "trace";
  EXPECT_EQ(run({"--observe", "--record", trace, "--stacks", "all"}, {client("linked")}).out,
            "done\n");
  const Recording recording = read_recording(trace);
  EXPECT_FALSE(recording.cut_off);
  EXPECT_TRUE(recording.simulated);
  EXPECT_EQ(recording.blocks, 6U);
  EXPECT_EQ(recording.pools.size(), 2U);
  EXPECT_EQ(recording.peak_live_bytes, (1U << 20) + sizeof(int));
  EXPECT_THAT(recording.labels.back().stack, testing::Contains(HasSubstr("linked+0x")));
  EXPECT_EQ(run_command({"replay", trace, "--sim"}).status, 0);
  EXPECT_EQ(run_command({"report", trace, "-o", folder.path() / "page.html"}).status, 0);
}

TEST(PreloadObserve, ATraceHasFailuresAndStaysWholeThroughBadFreesAndResets) {
  const ScratchFolder folder;
  const auto count = [&](const char* workload, RecordedEvent::Op op) {
    const std::string trace = folder.path() / "trace";
    EXPECT_EQ(run({"--observe", "--record", trace}, {client("workloads"), workload, "device"}).out,
              "done\n");
    return std::ranges::count(read_recording(trace).events, op, &RecordedEvent::op);
  };
  using enum RecordedEvent::Op;
  EXPECT_EQ(count("mistakes", failure), 1);
  EXPECT_EQ(count("mistakes", free), count("mistakes", allocate));
  EXPECT_EQ(count("resets", free), 6);
}

TEST(PreloadObserve, RefusesASettingThatItWouldIgnore) {
  for (const Words& flag : {Words{"--limit", "1G"}, Words{"--free", "deferred"}, Words{"--zero"},
                            Words{"--backing", "auto"}, Words{"--stacks", "on"}}) {
    Words flags = flag;
    flags.emplace_back("--observe");
    const Outcome outcome = run(flags, {client("linked")});
    EXPECT_EQ(outcome.status, 2);
    EXPECT_EQ(outcome.out, "");
    EXPECT_THAT(outcome.err, HasSubstr("would ignore " + flag[0]));
  }
  EXPECT_EQ(run({"--observe"}, {client("linked")}, {"WARMPOOL_LIMIT=1G"}).status, 2);
  EXPECT_EQ(run({"--observe", "--limit", "none", "--publish", "off"}, {client("linked")}).status,
            0);
}

TEST(PreloadObserve, WithoutTheCommandSuchASettingGivesOneMessageAndTheProgramRuns) {
  const Outcome outcome = run({"--observe"}, {"env", "WARMPOOL_LIMIT=1G", client("linked")});
  EXPECT_EQ(outcome.out, "done\n");
  EXPECT_EQ(occurrences(outcome.err, "warmpool:"), 1) << outcome.err;
  EXPECT_THAT(outcome.err, HasSubstr("would ignore --limit (WARMPOOL_LIMIT)"));
}

}  // namespace
}  // namespace warmpool
