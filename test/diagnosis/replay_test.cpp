// A replay has the recorded run's conditions, and leaves nothing behind.
#include <nlohmann/json.hpp>

#include <cmath>
#include <random>

#include "base/text.hpp"
#include "diagnosis/job.hpp"

namespace warmpool {
namespace {

using testing::HasSubstr;

class Imitating : public JobTest {
 protected:
  Outcome replay(Words flags = {}, const Words& variables = {}) {
    flags.insert(flags.begin(), {"replay", trace, "--sim"});
    return run_command(flags, variables);
  }
};

TEST_F(Imitating, TheRecordedLimitHoldsUnlessAnotherIsGiven) {
  run_job({"steps", "4096"}, {"WARMPOOL_LIMIT=2GiB"});
  const Outcome outcome = replay();
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.out, HasSubstr("1 (the recorded run had 1)"));
  EXPECT_THAT(outcome.err, HasSubstr(R"(2.0 GiB in 32 blocks tagged "activations")"));
  EXPECT_THAT(outcome.err, testing::Not(HasSubstr("warmpool stats")));

  const Outcome lifted = replay({"--limit", "100%"});
  EXPECT_EQ(lifted.status, 0);
  EXPECT_THAT(lifted.err,
              testing::ContainsRegex("recorded run ran out of memory once.*limit is 2"));
}

TEST_F(Imitating, WhatWasOutsideThePoolIsTakenUnlessAnotherAmountIsGiven) {
  run_job({"steps", "12288", "6144"});
  const auto report = nlohmann::json::parse(replay({"--json"}).out);
  EXPECT_EQ(report.at("failed_allocations"), 1);
  EXPECT_EQ(report.at("cause"), "outside");
  EXPECT_EQ(report.at("recorded_cause"), "outside");
  EXPECT_EQ(report.at("outside_bytes").get<Bytes>() / kGiB, 6U);
  EXPECT_EQ(replay({"--outside", "1GiB"}).status, 0);
  EXPECT_THAT(replay({"--outside", "20GiB"}).err, HasSubstr("leaves it nothing"));
}

TEST_F(Imitating, ARunThatJustFittedFitsAgain) {
  ASSERT_EQ(run_job({"steps", "10240", "6140"}), "");
  EXPECT_EQ(replay({"--passes", "2"}).status, 0);
}

TEST_F(Imitating, AReplayThatFailsWritesAndDeletesNothing) {
  run_job({"steps", "4096"}, {"WARMPOOL_LIMIT=2GiB"});
  const ScratchFolder temporary;
  const std::string real = folder.read("oom.json");
  EXPECT_EQ(replay({}, {"TMPDIR=" + temporary.path().string()}).status, 1);
  EXPECT_EQ(run_command({"report", trace}, {"TMPDIR=" + temporary.path().string()}).status, 0);
  EXPECT_TRUE(std::filesystem::is_empty(temporary.path()));
  for (const char* name : {"SNAPSHOT_ON_OOM", "SNAPSHOT_AT_EXIT", "RECORD", "SAVE_PROFILE"}) {
    const Outcome outcome = replay({}, {formatted("WARMPOOL_{}={}", name, snapshot)});
    EXPECT_THAT(outcome.err, HasSubstr(formatted("a replay ignores WARMPOOL_{}", name)));
    EXPECT_EQ(folder.read("oom.json"), real) << name;
  }
  replay({"--snapshot-on-oom", temporary.path() / "asked.json"});
  EXPECT_THAT(temporary.read("asked.json"), HasSubstr("activations"));
}

TEST_F(Imitating, TheDeviceThatFailedIsTheOneReplayed) {
  static_cast<void>(folder.write("job.trace", "op,id,bytes,device\nalloc,1,8,0\noom,0,8,1\n"));
  EXPECT_THAT(replay().err, HasSubstr("replaying device 1"));
}

TEST_F(Imitating, ThreadsThatOftenRunOutDoSoAlikeEachTime) {
  std::mt19937 random(1);
  std::uniform_real_distribution<double> bits(9, 27);
  std::vector<Bytes> slots(600);
  std::string log = "Thread,Action,Pointer,Size,Stream\n";
  for (int step = 0; step < 6000; ++step) {
    const Bytes slot = random() % slots.size();
    const bool frees = slots[slot] != 0;
    if (!frees) slots[slot] = static_cast<Bytes>(std::exp2(bits(random)));
    const auto thread = 1 + random() % 4;
    log += formatted("{},{},{:#x},{},0x1{}\n", thread, frees ? "free" : "allocate", slot + 1,
                     slots[slot], thread);
    if (frees) slots[slot] = 0;
  }
  static_cast<void>(folder.write("job.trace", log));
  const auto figures = [&] {
    auto report = nlohmann::json::parse(replay({"--json", "--limit", "3GiB"}).out);
    report["passes"][0].erase("seconds");
    return report;
  };
  const nlohmann::json first = figures();
  EXPECT_GT(first.at("failed_allocations"), 10);
  for (int again = 0; again < 3; ++again) EXPECT_EQ(figures(), first);
}

}  // namespace
}  // namespace warmpool
