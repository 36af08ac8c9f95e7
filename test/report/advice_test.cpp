// The advice is tested by following it.
#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include <cmath>
#include <random>
#include <sstream>

#include "base/text.hpp"
#include "formats/trace/trace.hpp"
#include "replay/replayer.hpp"
#include "report/page.hpp"
#include "report/script.hpp"
#include "tools/command.hpp"
#include "trace/scratch_folder.hpp"

namespace warmpool::report {
namespace {

using testing::HasSubstr;

constexpr double kNoHurry = 1000;

Bytes mebibytes_in(const std::string& line) {
  return std::stoull(line.substr(line.find_first_of("0123456789"))) * kMiB;
}

bool fits(const std::string& trace, Bytes limit, const std::string& passes = "1") {
  const int status =
      run_command({"replay", trace, "--sim", "--passes", passes, "--limit", std::to_string(limit)})
          .status;
  EXPECT_LE(status, 1);
  return status == 0;
}

Bytes reserved_by_replay(const std::string& trace, const std::string& flag) {
  const Outcome outcome = run_command({"replay", trace, "--sim", "--json", flag});
  return nlohmann::json::parse(outcome.out).at("peak_reserved_bytes");
}

PoolReport report_of(const std::string& trace, double seconds) {
  Recording recording = read_recording(trace);
  return Analysis(recording).report(trace, seconds).pools.at(0);
}

void expect_a_tight_limit(const std::string& trace, const Advice& advice) {
  const Bytes limit = mebibytes_in(advice.line);
  EXPECT_EQ(advice.basis, Basis::replayed);
  EXPECT_TRUE(fits(trace, limit, "2")) << to_text(limit);
  EXPECT_FALSE(fits(trace, limit - limit / 25 - 32 * kMiB, "2")) << to_text(limit);
}

void expect_a_warm_up_that_is_enough(const std::string& trace, const PoolReport& pool) {
  const Recording recording = read_recording(trace);
  Simulator simulator(kUsualDevice);
  command::Replayer replayer(recording, 0, simulator.settings());
  WarmUp plan;
  plan.device_bytes = mebibytes_in(pool.advice.at(1).line);
  EXPECT_LE(plan.device_bytes, pool.peak_reserved + pool.peak_reserved / 100);
  replayer.pool().warm_up(plan);
  for (const RecordedEvent& event : recording.events) {
    event.op == Op::free ? replayer.free(event) : replayer.allocate(event);
  }
  EXPECT_EQ(replayer.pool().stats().driver_allocations_since_warm_up, 0U);
}

// An RMM log, which unlike a CSV trace has threads.
std::string random_log(unsigned seed) {
  std::mt19937 random(seed);
  const unsigned streams = 1 + seed % 4;
  const unsigned threads = 1 + seed % 3;
  std::uniform_real_distribution<double> bits(8, 23 + seed % 6);
  std::vector<Bytes> slots(50 + random() % 400);
  std::ostringstream log;
  log << "Thread,Time,Action,Pointer,Size,Stream\n";
  for (int step = 0; step < 4000; ++step) {
    const Bytes slot = random() % slots.size();
    const bool frees = slots[slot] != 0;
    if (!frees) slots[slot] = static_cast<Bytes>(std::exp2(bits(random)));
    log << 1 + random() % threads << ",12:00:00.000001," << (frees ? "free" : "allocate") << ","
        << to_text(Address{kBase + slot * kGiB}) << "," << slots[slot] << ",0x"
        << 1 + random() % streams << "\n";
    if (frees) slots[slot] = 0;
  }
  return log.str();
}

class ReportOnRealTrace : public testing::TestWithParam<const char*> {
 protected:
  const std::string trace = std::string(WARMPOOL_TRACES "/") + GetParam() + ".csv.zst";
};

TEST_P(ReportOnRealTrace, AdviceAndModelAgreeWithReplay) {
  const PoolReport pool = report_of(trace, kNoHurry);
  ASSERT_EQ(pool.advice.size(), 3U);
  expect_a_tight_limit(trace, pool.advice[0]);

  const Bytes plain = reserved_by_replay(trace, "--backing=mapped");
  const Bytes compact = reserved_by_replay(trace, "--compact");
  EXPECT_EQ(pool.peak_reserved, plain);
  const Advice& advice = pool.advice[2];
  EXPECT_THAT(advice.reason, HasSubstr(to_text(plain) + ", and with compact " + to_text(compact)));
  EXPECT_EQ(advice.line == "WARMPOOL_COMPACT=on", compact + plain / 33 <= plain);
  expect_a_warm_up_that_is_enough(trace, pool);
}

TEST_P(ReportOnRealTrace, AnEstimatedLimitSaysSoAndFits) {
  const PoolReport pool = report_of(trace, 0);
  const Bytes limit = mebibytes_in(pool.advice.at(0).line);
  EXPECT_EQ(pool.advice[0].basis, Basis::estimated);
  EXPECT_TRUE(fits(trace, limit));
  EXPECT_LT(limit, pool.peak_live * 11 / 10);
}

INSTANTIATE_TEST_SUITE_P(All, ReportOnRealTrace,
                         testing::Values("cupy_radar", "gnn_train", "gpt2_train", "llama_generate",
                                         "llama_lora", "resnet_train"),
                         [](const auto& each) { return std::string(each.param); });

class ReportOnRandomTrace : public testing::TestWithParam<unsigned> {};

TEST_P(ReportOnRandomTrace, TheAdvisedLimitFitsAndLittleLessDoesNot) {
  const ScratchFolder folder;
  const std::string trace = folder.write("rmm.csv", random_log(GetParam()));
  expect_a_tight_limit(trace, report_of(trace, kNoHurry).advice.at(0));
  EXPECT_TRUE(fits(trace, mebibytes_in(report_of(trace, 0).advice.at(0).line))) << "the estimate";
}

INSTANTIATE_TEST_SUITE_P(Seeds, ReportOnRandomTrace, testing::Range(0U, 12U));

TEST(ReportAdvice, TheLimitMakesRoomForTheAllocationThatFailed) {
  const Advice advice = out_of_memory().report(kNoHurry).pools.at(0).advice.at(0);
  EXPECT_EQ(advice.basis, Basis::replayed);
  EXPECT_GE(mebibytes_in(advice.line), 5 * kGiB);
  EXPECT_LE(mebibytes_in(advice.line), 5 * kGiB + 64 * kMiB);
}

TEST(ReportAdvice, AProgramThatGoesOnAfterAnImpossibleRequestStillGetsItsLimit) {
  Script script;
  script.add(Op::failure, 0, 100 * kGiB);
  EXPECT_THAT(to_summary(script.report()),
              HasSubstr("No limit would be enough\n    The program needs 100.0"));
  script.add(Op::reserve, 0, kGiB);
  script.allocate(0, kGiB);
  const std::vector<Advice> advice = script.report(kNoHurry).pools.at(0).advice;
  EXPECT_EQ(advice.at(0).answer, "Could never fit");
  EXPECT_LE(mebibytes_in(advice.at(1).line), kGiB + 16 * kMiB);
}

TEST(ReportAdvice, AnotherPoolThatFillsTheDeviceComesFirst) {
  Script script;
  script.recording.pools.push_back(script.recording.pools[0]);
  script.allocate(0, 70 * kGiB);
  script.pool = 1;
  script.add(Op::failure, 0, 20 * kGiB);
  script.recording.cut_off = true;
  EXPECT_THAT(to_summary(script.report()), HasSubstr("is cut off\n  Other pools: Held 70.0 GiB"));
}

TEST(ReportAdvice, ATraceLargerThanTheSimulatedDeviceIsModelledOnALargerOne) {
  const ScratchFolder folder;
  const Outcome outcome =
      run_command({"report", folder.write("large.csv", "op,id,bytes\nalloc,1,107374182400\n")},
                  {"CUDA_VISIBLE_DEVICES=", "WARMPOOL_LIMIT=1MiB"});
  EXPECT_THAT(outcome.out, HasSubstr("100.0 GiB live and 100.0 GiB reserved (modelled)"));
}

}  // namespace
}  // namespace warmpool::report
