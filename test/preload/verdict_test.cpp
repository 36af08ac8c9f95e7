// The line with which each report ends.
#include <regex>

#include "preload/clients.hpp"

namespace warmpool {
namespace {

using testing::EndsWith;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

std::string verdict_in(const std::string& report) {
  const std::size_t begin = report.rfind('\n', report.size() - 2) + 1;
  const std::string line = report.substr(begin, report.size() - begin - 1);
  EXPECT_THAT(line, StartsWith("  verdict: ")) << report;
  return line.substr(line.find(':') + 2);
}

std::string report_on(const Words& flags, const std::string& workload) {
  const Outcome outcome = run(flags, {client("workloads"), workload, "device"});
  EXPECT_EQ(outcome.out, "done\n");
  return outcome.err;
}

class Verdict : public testing::TestWithParam<std::string> {};

TEST_P(Verdict, GivesThePlainCommandAndAnEstimateFromTheRunsOwnTimes) {
  const std::string verdict = verdict_in(report_on({GetParam()}, "slow-allocations"));
  EXPECT_THAT(verdict, HasSubstr(": warmpool run -- "));
  EXPECT_THAT(verdict, EndsWith(" slow-allocations device"));
  std::smatch saved;
  ASSERT_TRUE(std::regex_search(verdict, saved, std::regex("saved? an estimated ([0-9.]+) (m?s)")));
  // Each of 19 hits saves 20 ms, less what the pool takes to start.
  EXPECT_GT(std::stod(saved[1]) * (saved[2] == "s" ? 1000 : 1), 100);
}

TEST_P(Verdict, SeesNoGainWithoutHitsAndNoWaitWhereNothingRan) {
  const std::string report = report_on({GetParam()}, "slow-frees");
  EXPECT_THAT(report, Not(HasSubstr("waited")));
  EXPECT_THAT(verdict_in(report), StartsWith("nothing to gain"));
}

TEST_P(Verdict, ProposesDeferredFreesWhereFreesWaitedForKernels) {
  const std::string report = report_on({GetParam()}, "frees-behind-kernels");
  EXPECT_THAT(report, HasSubstr("5 frees waited"));
  EXPECT_THAT(verdict_in(report), HasSubstr("try: warmpool run --free deferred -- "));
}

TEST_P(Verdict, HasACommandThatAShellReadsBackWordForWord) {
  const Words words = {client("workloads"), "slow-allocations", "device", "-n", "", "a b", "it's",
                       "$HOME;*",           "two\nlines"};
  const std::string verdict = verdict_in(run({GetParam()}, words).err);
  const std::string quoted = verdict.substr(verdict.find(" -- ") + 4);
  std::string expected;
  for (const std::string& word : words) expected += "<" + word + ">";
  EXPECT_EQ(run({}, {"bash", "-c", "printf '<%s>' " + quoted}).out, expected);
}

TEST_P(Verdict, DoesNotCutALongCommandShort) {
  const Words words = {client("workloads"), "slow-allocations", "device", std::string(5000, 'x')};
  EXPECT_THAT(verdict_in(run({GetParam()}, words).err), EndsWith("warmpool run -- COMMAND"));
}

INSTANTIATE_TEST_SUITE_P(Preload, Verdict, testing::Values("--observe", "--summary"),
                         [](const auto& test) { return test.param.substr(2); });

TEST(PreloadVerdict, KeepsTheSettingsOfTheRun) {
  EXPECT_THAT(verdict_in(report_on({"--summary", "--limit", "1GiB", "--zero", "--free", "deferred"},
                                   "slow-allocations")),
              HasSubstr("warmpool run --limit 1GiB --free deferred --zero -- "));
}

TEST(PreloadVerdict, CountsOnlyCopiesThatWouldBeStaged) {
  for (const char* workload : {"tiny-copies", "few-copies"}) {
    const std::string report = report_on({"--observe"}, workload);
    EXPECT_THAT(report, Not(HasSubstr("staged")));
    EXPECT_THAT(verdict_in(report), StartsWith("nothing to gain"));
  }
  const std::string large = report_on({"--observe"}, "large-copies");
  EXPECT_THAT(large, HasSubstr("9 of the pageable copies could be staged: 144.0 MiB"));
  EXPECT_THAT(verdict_in(large), HasSubstr("try: warmpool run -- "));
}

TEST(PreloadVerdict, ProposesAWarmUpToALinkedProgramUnlessItHadOne) {
  Words command = {"env", "-u", "LD_PRELOAD", client("own_pool")};
  EXPECT_THAT(verdict_in(run({"--summary"}, command).err), HasSubstr("WARMPOOL_WARM_UP="));
  command.emplace_back("warm");
  const std::string report = run({"--summary"}, command).err;
  EXPECT_THAT(report, testing::ContainsRegex("device memory +20 +0 "));
  EXPECT_THAT(verdict_in(report), StartsWith("nothing to gain"));
}

}  // namespace
}  // namespace warmpool
