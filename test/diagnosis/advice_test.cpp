// Each kind of advice is tested by running the job again with it.
#include <regex>

#include "base/text.hpp"
#include "diagnosis/job.hpp"
#include "formats/snapshot/file.hpp"
#include "formats/trace/trace.hpp"
#include "inspect/snapshot/situation.hpp"
#include "replay/recorded_situation.hpp"
#include "report/analysis.hpp"
#include "stats/figures.hpp"

namespace warmpool {
namespace {

using diagnosis::Cause;
using testing::HasSubstr;

class FollowedAdvice : public JobTest {
 protected:
  // Runs a job that fails, and checks that its error, its snapshot and its trace agree.
  diagnosis::Diagnosis failure_of(const Words& words, const Words& variables = {}) {
    const std::string error = run_job(words, variables);
    const Snapshot saved = read_snapshot(snapshot);
    diagnosis::Diagnosis found = diagnose(saved, saved.pools.at(0));
    EXPECT_THAT(error, HasSubstr(" on device 0: " + to_lines(found)));
    EXPECT_THAT(command::advice_for(saved).at(0), testing::EndsWith(found.headline));
    EXPECT_EQ(to_lines(diagnose(command::situation_of(read_recording(trace), 0))), to_lines(found));
    return found;
  }

  std::vector<report::Advice> cards() {
    Recording recording = read_recording(trace);
    return report::Analysis(recording).report(trace, 1000).pools.at(0).advice;
  }

  static std::string first_number(const std::string& text) {
    std::smatch match;
    EXPECT_TRUE(std::regex_search(text, match, std::regex("[0-9][0-9.]*"))) << text;
    return match.str();
  }
};

TEST_F(FollowedAdvice, TheAdvisedLimitAlsoCoversWhatTheJobNeedsAfterTheFailure) {
  const Words job = {"steps", "12288", "3072"};
  const auto found = failure_of(job, {"WARMPOOL_LIMIT=2GiB"});
  EXPECT_EQ(found.cause, Cause::limit);
  const std::string line = found.remedies.at(0).line;
  EXPECT_LE(std::stoull(first_number(line)), 13 * 1024U);
  for (const report::Advice& card : cards()) EXPECT_EQ(card.line, "") << card.topic;
  EXPECT_EQ(run_job(job, {line}), "");
}

TEST_F(FollowedAdvice, ALimitThatACallSetsIsRaisedByThatCall) {
  const std::string line = failure_of({"steps", "4096", "0", "1024"}).remedies.at(0).line;
  EXPECT_THAT(line, testing::StartsWith("pool.set_limit("));
  EXPECT_EQ(run_job({"steps", "4096", "0", first_number(line)}), "");
}

TEST_F(FollowedAdvice, ALimitAndAHeadroomThatAreBothInTheWayAreBothNamed) {
  const Words job = {"steps", "6144"};
  const auto found = failure_of(job, {"WARMPOOL_LIMIT=4GiB", "WARMPOOL_HEADROOM=12GiB"});
  EXPECT_EQ(found.cause, Cause::limit);
  ASSERT_EQ(found.remedies.size(), 2U);
  EXPECT_EQ(run_job(job, {found.remedies[0].line, found.remedies[1].line}), "");
}

TEST_F(FollowedAdvice, MemoryOutsideThePoolIsNamedAndNoLimitIsAdvised) {
  const auto found = failure_of({"steps", "10240", "6200"});
  EXPECT_EQ(found.cause, Cause::outside);
  EXPECT_THAT(found.headline, HasSubstr("6.1 GiB of the device is used outside the pool"));
  EXPECT_THAT(to_lines(found), testing::Not(HasSubstr("WARMPOOL_LIMIT")));
  const std::vector<report::Advice> advice = cards();
  ASSERT_EQ(advice.size(), 1U);
  EXPECT_EQ(advice[0].answer, "No limit would be enough");
  EXPECT_THAT(advice[0].reason, HasSubstr("beside the 6.1 GiB"));

  const std::string text = found.remedies.at(0).text;
  ASSERT_THAT(text, HasSubstr(" MiB, and later"));
  const int mebibytes = std::stoi(first_number(text)) + 1;
  EXPECT_EQ(run_job({"steps", "10240", std::to_string(6200 - mebibytes)}), "");
}

TEST_F(FollowedAdvice, ScatteredMemoryIsCuredByEachOfItsRemedies) {
  const Words job = {"scatter", "8192"};
  const auto found = failure_of(job, {"WARMPOOL_LIMIT=9GiB"});
  EXPECT_EQ(found.cause, Cause::scattered);
  ASSERT_EQ(found.remedies.size(), 2U);
  for (const diagnosis::Remedy& remedy : found.remedies)
    EXPECT_EQ(run_job(job, {"WARMPOOL_LIMIT=9GiB", remedy.line}), "") << remedy.line;
}

TEST_F(FollowedAdvice, AJobThatIsTooLargeIsNotToldToRaiseItsLimit) {
  const auto found = failure_of({"steps", "20480", "512"}, {"WARMPOOL_LIMIT=100%"});
  EXPECT_EQ(found.cause, Cause::too_large);
  EXPECT_THAT(to_lines(found), testing::Not(HasSubstr("WARMPOOL_LIMIT")));
  for (const report::Advice& card : cards()) EXPECT_EQ(card.line, "") << card.topic;
}

TEST_F(FollowedAdvice, TheSmallestLimitOfARunThatSucceededFitsTheJob) {
  const Words job = {"steps", "6144", "3072"};
  ASSERT_EQ(run_job(job), "");
  EXPECT_EQ(run_job(job, {cards().at(0).line}), "");
}

TEST_F(FollowedAdvice, TheAdvisedWarmUpFitsBesideWhatIsOutsideThePool) {
  ASSERT_EQ(run_job({"steps", "6144", "10200"}), "");
  const std::string line = cards().at(1).line;
  ASSERT_THAT(line, testing::StartsWith("pool.warm_up("));
  EXPECT_LT(std::stoull(first_number(line)), 16384U - 10200);
  EXPECT_EQ(run_job({"steps", "6144", "10200"}, {"WARMPOOL_WARM_UP=" + first_number(line) + "MiB"}),
            "");
}

}  // namespace
}  // namespace warmpool
