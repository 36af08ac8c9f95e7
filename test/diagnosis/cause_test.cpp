// The diagnosis of situations whose figures a test chooses.
#include <gmock/gmock.h>

#include "inspect/snapshot/json.hpp"
#include "inspect/snapshot/situation.hpp"
#include "replay/recorded_situation.hpp"
#include "report/analysis.hpp"

namespace warmpool::diagnosis {
namespace {

using testing::HasSubstr;
using testing::Not;

constexpr std::uint64_t kSecond = 1'000'000'000;

// A PyTorch job has filled a device of 80 GiB.
class FullDevice : public testing::Test {
 protected:
  [[nodiscard]] std::string text() const { return to_lines(diagnose(situation)); }

  Situation situation{.backing = "mapped",
                      .framework = "torch",
                      .asked_bytes = 512 * kMiB,
                      .failed = true,
                      .live_bytes = 78 * kGiB + 768 * kMiB,
                      .live_blocks = 900,
                      .reserved_bytes = 79 * kGiB,
                      .total_bytes = 80 * kGiB,
                      .conditions = {.outside_bytes = kGiB, .page_bytes = 8 * kMiB},
                      .holders = {{{"torch", {}}, 78 * kGiB + 768 * kMiB, 900}}};
};

TEST_F(FullDevice, TheUsualContextIsNotBlamed) {
  EXPECT_EQ(cause_of(situation), Cause::too_large);
  EXPECT_THAT(text(), HasSubstr("smaller batch"));
  EXPECT_THAT(text(), HasSubstr("WARMPOOL_STACKS=on"));
}

TEST_F(FullDevice, ALeakComesBeforeScatteredMemoryAndLeadsToItsLine) {
  situation.live_bytes = 76 * kGiB;
  EXPECT_EQ(cause_of(situation), Cause::scattered);
  situation.holders[0].growth = {60 * kGiB, 60 * kSecond};
  EXPECT_THAT(text(), testing::StartsWith(R"(the tag "torch" keeps growing, like a leak)"));
  EXPECT_THAT(text(), HasSubstr("1.0 GiB a second"));
  EXPECT_THAT(text(), Not(HasSubstr("PAGE_SIZE")));
  EXPECT_EQ(diagnose(situation).remedies.at(0).line, "WARMPOOL_STACKS=on");

  situation.holders.push_back(
      {{"torch",
        {"forward (/env/site-packages/torch/nn/modules/linear.py:125)", "evaluate (train.py:88)"}},
       70 * kGiB,
       800,
       Growth{60 * kGiB, 60 * kSecond}});
  EXPECT_THAT(text(), testing::StartsWith(R"x(the call site "evaluate (train.py:88)" keeps)x"));
  EXPECT_THAT(diagnose(situation).remedies.at(0).text, HasSubstr("evaluate (train.py:88)"));
}

TEST_F(FullDevice, GrowthThatALimitStopsMayBeAModelThatLoads) {
  situation.live_bytes = situation.reserved_bytes = 40 * kGiB;
  situation.conditions.limit_bytes = 40 * kGiB;
  situation.holders[0].growth = {30 * kGiB, 20 * kSecond};
  const Remedy last = diagnose(situation).remedies.back();
  EXPECT_THAT(last.text, testing::StartsWith("if that growth is meant to end"));
  EXPECT_THAT(last.line, testing::StartsWith("WARMPOOL_LIMIT="));
}

TEST_F(FullDevice, TheLeastLimitIsNeverRoundedDownToTheOneThatFailed) {
  situation.live_bytes = situation.reserved_bytes = 4 * kGiB;
  situation.conditions.limit_bytes = 4 * kGiB;
  situation.asked_bytes = kMiB;
  EXPECT_THAT(text(), HasSubstr("to at least 4.1 GiB"));
}

TEST_F(FullDevice, GrowthTooSmallToMatterIsNotBlamed) {
  situation.holders[0].growth = {10 * kMiB, 60 * kSecond};
  EXPECT_EQ(cause_of(situation), Cause::too_large);
  situation.holders[0].growth = {10 * kGiB, 60 * kSecond};
  situation.asked_bytes = 200 * kGiB;
  EXPECT_EQ(cause_of(situation), Cause::too_large);
}

TEST_F(FullDevice, PyTorchsFractionIsRaisedInPython) {
  situation.live_bytes = situation.reserved_bytes = 40 * kGiB;
  situation.conditions.limit_bytes = 40 * kGiB;
  situation.conditions.limit_set_by_call = true;
  situation.device = 1;
  EXPECT_THAT(text(), HasSubstr("torch.cuda.set_per_process_memory_fraction(0.99, 1)"));
  EXPECT_THAT(text(), Not(HasSubstr("WARMPOOL_LIMIT")));
}

TEST_F(FullDevice, GraphsAndOtherPoolsAreNamedWhenTheyHoldEnough) {
  situation.live_bytes -= situation.graph_bytes = 20 * kGiB;
  situation.graphs = 3;
  EXPECT_THAT(text(), HasSubstr("graphs hold 20.0 GiB"));
  situation.graph_bytes = 0;
  situation.conditions.outside_bytes = 21 * kGiB;
  situation.conditions.other_pools_bytes = 20 * kGiB;
  EXPECT_THAT(diagnose(situation).remedies.at(0).text, HasSubstr("other pools"));
}

TEST_F(FullDevice, AFileWithoutConditionsGetsNoInventedCause) {
  situation.live_bytes = situation.reserved_bytes = 8 * kGiB;
  situation.conditions = {};
  EXPECT_EQ(cause_of(situation), Cause::unknown);
}

TEST_F(FullDevice, BeforeAnyFailureALeakHasItsTimeLeftAndRoomNeedsNoAdvice) {
  situation.failed = false;
  situation.asked_bytes = 0;
  EXPECT_THAT(text(), HasSubstr("barely fits"));
  situation.live_bytes = 19 * kGiB;
  EXPECT_EQ(text(), "");
  situation.holders[0].growth = {kGiB, 10 * kSecond};
  EXPECT_DOUBLE_EQ(seconds_until_full(situation).value(), 600);
  EXPECT_THAT(text(), HasSubstr("memory runs out in about 10 min"));
}

TEST_F(FullDevice, ASnapshotKeepsItAllAndTheUsersTextStaysText) {
  situation.holders = {{{"a\x1b[2J\nb", {}}, 70 * kGiB, 9, Growth{60 * kGiB, kSecond}},
                       {{"", {"f\x1b[2J (x.py:1)"}}, 70 * kGiB, 9, Growth{60 * kGiB, kSecond}}};
  Snapshot snapshot;
  snapshot.pools.emplace_back().last_failure = situation;
  const Snapshot back = parse_snapshot(to_json(snapshot), "s.json");
  EXPECT_EQ(to_lines(warmpool::diagnose(back, back.pools.at(0))), text());
  EXPECT_THAT(text(), Not(HasSubstr("\x1b")));
  EXPECT_THAT(text(), Not(HasSubstr("\nb")));
}

// Each step takes 0.1 s, uses 512 MiB for a moment, and keeps 20 MiB until 8 GiB are full.
Recording leaking_run(const std::string& tag, int steps) {
  using Op = RecordedEvent::Op;
  Recording run;
  run.has_times = run.has_layout = true;
  run.streams = 1;
  run.pools = {{.device_name = "Test GPU",
                .backing = "mapped",
                .total_bytes = 16 * kGiB,
                .conditions = {.limit_bytes = 8 * kGiB, .outside_bytes = kGiB}}};
  run.labels = {{}, {"scratch", {}}, {tag, {}}};
  run.events = {{.bytes = 8 * kGiB, .op = Op::reserve}};
  Bytes kept = 0;
  for (int step = 0; step < steps; ++step) {
    RecordedEvent event{.nanoseconds = static_cast<std::uint64_t>(step) * kSecond / 10,
                        .address = 7 * kGiB + 512 * kMiB,
                        .bytes = 512 * kMiB,
                        .label = 1,
                        .op = Op::failure};
    if (kept + 532 * kMiB <= 8 * kGiB) {
      event.op = Op::allocate;
      event.block = static_cast<std::uint32_t>(run.blocks++);
      run.events.push_back(event);
      run.events.push_back({.nanoseconds = event.nanoseconds,
                            .address = kept,
                            .bytes = 20 * kMiB,
                            .block = static_cast<std::uint32_t>(run.blocks++),
                            .label = 2});
      kept += 20 * kMiB;
      event.op = Op::free;
    }
    run.events.push_back(event);
  }
  return run;
}

TEST(RecordedLeak, ItIsFoundThoughTheRunWentOnFailingAndNoLimitIsAdvised) {
  Recording run = leaking_run("kv-cache", 1500);
  const Diagnosis found = diagnose(command::situation_of(run, 0));
  EXPECT_THAT(found.headline, testing::ContainsRegex(
                                  R"("kv-cache" keeps growing.*gains (19|20).\.. MiB a second)"));
  const auto cards = report::Analysis(run).report("t", 0).pools.at(0).advice;
  ASSERT_EQ(cards.size(), 1U);
  EXPECT_EQ(cards[0].answer, "None, if it is a leak");
}

TEST(RecordedLeak, AFailureThatTheJobCaughtAtItsStartDoesNotHideIt) {
  Recording run = leaking_run("kv-cache", 200);
  run.events.insert(run.events.begin() + 1, {.bytes = 32 * kGiB, .op = RecordedEvent::Op::failure});
  const report::PoolReport pool = report::Analysis(run).report("t", 0).pools.at(0);
  EXPECT_EQ(pool.diagnosis.cause, Cause::leak);
  EXPECT_EQ(pool.growing.at(0).name, "kv-cache");
}

TEST(RecordedLeak, ALineThatLeaksUnderManyCallersIsOneCallSite) {
  Recording run = leaking_run("torch", 200);
  for (RecordedEvent& event : run.events) {
    if (event.label != 2) continue;
    event.label = static_cast<std::uint32_t>(run.labels.size());
    run.labels.push_back(
        {"torch", {"keep (train.py:7)", "main (train.py:" + std::to_string(event.label) + ")"}});
  }
  EXPECT_THAT(diagnose(command::situation_of(run, 0)).headline,
              HasSubstr(R"x("keep (train.py:7)" keeps growing, like a leak: it holds 3.9 GiB)x"));
}

TEST(RecordedLeak, ARunThatHasNotFailedYetHasItsTimeLeftAndAdviceInItsLanguage) {
  Recording run = leaking_run("torch/kv-cache", 200);
  EXPECT_NEAR(seconds_until_full(command::situation_of(run, 0)).value(), 19, 2);
  const auto cards = report::Analysis(run).report("t", 0).pools.at(0).advice;
  EXPECT_THAT(cards.at(0).reason, HasSubstr("A longer run needs more"));
  EXPECT_THAT(cards.at(1).line, testing::StartsWith("warmpool.warm_up(device_bytes="));
}

}  // namespace
}  // namespace warmpool::diagnosis
