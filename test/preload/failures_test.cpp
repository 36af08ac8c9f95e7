// What the warning, the report and the replay say of a preloaded program that runs out of memory.
#include <regex>

#include "preload/clients.hpp"
#include "trace/scratch_folder.hpp"

namespace warmpool {
namespace {

using testing::HasSubstr;
using testing::Not;

class PreloadedFailure : public testing::Test {
 protected:
  Outcome run_job(const std::string& way, Words flags = {}, Words variables = {}) {
    std::filesystem::remove(trace);
    flags.insert(flags.end(), {"--record", trace, "--snapshot-on-oom", folder.path() / "oom.json"});
    variables.emplace_back("WARMPOOL_SIM_DEVICE_BYTES=16GiB");
    return run(flags, {client("workloads"), "four-gibibytes", way}, variables);
  }

  [[nodiscard]] std::string reported() const {
    return run_command({"report", trace, "-o", folder.path() / "page.html"}).out;
  }

  ScratchFolder folder;
  const std::string trace = folder.path() / "job.trace";
};

TEST_F(PreloadedFailure, EveryRefusalOfTheQuotaIsReportedOnceAndItsAdviceWorks) {
  for (const char* way : {"device", "pitched", "managed", "ordered", "virtual", "array"}) {
    const Outcome failed = run_job(way, {"--limit", "2GiB"});
    EXPECT_EQ(failed.out, "refused\ndone\n") << way;
    EXPECT_EQ(occurrences(failed.err, "cannot allocate 3.0 GiB"), 1) << way << failed.err;
    EXPECT_THAT(reported(), HasSubstr("the limit is 2.0 GiB")) << way;
    EXPECT_THAT(run_command({"replay", trace, "--sim"}).out, HasSubstr("recorded run had 1"))
        << way;
    EXPECT_EQ(run_command({"replay", trace, "--sim", "--limit", "100%"}).status, 0) << way;
    std::smatch line;
    ASSERT_TRUE(std::regex_search(failed.err, line, std::regex("WARMPOOL_LIMIT=[0-9]+MiB"))) << way;
    EXPECT_EQ(run_job(way, {}, {line.str()}).out, "done\n") << way;
  }
}

TEST_F(PreloadedFailure, AnotherDevicesRefusalIsNotBlamedOnTheCurrentOne) {
  const Outcome outcome = run_job("elsewhere", {"--limit", "2GiB"}, {"WARMPOOL_SIM_DEVICES=2"});
  EXPECT_EQ(outcome.out, "refused\ndone\n");
  EXPECT_THAT(outcome.err, Not(HasSubstr("on device 0")));
}

TEST_F(PreloadedFailure, AShortageThatTheDriverCuresIsNone) {
  const Outcome outcome = run_job("device", {"--headroom", "14GiB"});
  EXPECT_EQ(outcome.out, "done\n");
  EXPECT_THAT(outcome.err, Not(HasSubstr("cannot allocate")));
  EXPECT_FALSE(std::filesystem::exists(folder.path() / "oom.json"));
  EXPECT_THAT(reported(), Not(HasSubstr("Out of memory")));
}

TEST_F(PreloadedFailure, NoLimitIsAdvisedThatLeavesOutUnpooledMemory) {
  for (const char* way : {"ordered", "virtual", "array"}) {
    run_job(way);
    EXPECT_THAT(reported(), HasSubstr("More than 1.")) << way;
    EXPECT_THAT(reported(), Not(HasSubstr("WARMPOOL_LIMIT"))) << way;
  }
  run_job("managed");
  EXPECT_THAT(run_command({"report", trace, "--json"}).out, HasSubstr("More than 1."));
}

TEST_F(PreloadedFailure, TheAdvisedLimitFitsAProgramThatThePoolServedWhole) {
  run_job("device");
  const std::string text = reported();
  std::smatch line;
  ASSERT_TRUE(std::regex_search(text, line, std::regex("WARMPOOL_LIMIT=[0-9]+MiB"))) << text;
  EXPECT_EQ(run_job("device", {}, {line.str()}).out, "done\n");
}

TEST_F(PreloadedFailure, AFlagThatOverridesTheAdvisedVariableSaysSo) {
  EXPECT_THAT(run_job("device", {"--limit", "2GiB"}, {"WARMPOOL_LIMIT=9GiB"}).err,
              HasSubstr("--limit overrides WARMPOOL_LIMIT=9GiB"));
}

}  // namespace
}  // namespace warmpool
