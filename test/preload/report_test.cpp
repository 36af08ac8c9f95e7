// `summary`, `observe`, and where their messages go.
#include <sys/stat.h>

#include <future>

#include "preload/clients.hpp"
#include "trace/scratch_folder.hpp"

namespace warmpool {
namespace {

using testing::HasSubstr;
using testing::Not;

TEST(PreloadReport, SummaryNamesTheProgramAndTheSimulatedDriver) {
  const Outcome outcome = run({"--summary"}, {client("linked")});
  EXPECT_EQ(outcome.out, "done\n");
  EXPECT_THAT(outcome.err, HasSubstr("warmpool: summary of linked"));
  EXPECT_THAT(outcome.err, HasSubstr("simulated driver"));
  EXPECT_THAT(outcome.err, testing::ContainsRegex("device allocations +3 +0\n"));
  EXPECT_THAT(outcome.err, HasSubstr("device pool: 1 allocation from the driver"));
}

TEST(PreloadReport, AProfileSavedByOneRunWarmsTheNext) {
  const ScratchFolder folder;
  const std::string profile = folder.path() / "profile";
  const Words flags = {"--warm-up", profile, "--save-profile", profile};
  EXPECT_THAT(run(flags, {client("linked")}).err, HasSubstr("starting cold"));
  const std::string first = folder.read("profile");
  EXPECT_THAT(first, HasSubstr(R"("count": 1)"));
  const Outcome second = run(flags, {client("linked")});
  EXPECT_EQ(second.out, "done\n");
  EXPECT_THAT(second.err, Not(HasSubstr("starting cold")));
}

TEST(PreloadReport, SummaryTellsHitsFromMissesForEachKind) {
  for (const std::string kind : {"device", "pinned", "managed"}) {
    const std::string said = run({"--summary"}, {client("workloads"), "steady", kind}).err;
    EXPECT_THAT(said, testing::ContainsRegex(kind + " allocations +20 +0\n"));
    EXPECT_THAT(said, testing::ContainsRegex(kind + " memory +19 +1 "));
    EXPECT_THAT(said, HasSubstr(kind + " pool: 1 allocation from the driver"));
  }
}

TEST(PreloadReport, AnAllocationThatFailsAtTheLimitIsNeitherAHitNorAMiss) {
  const std::string said =
      run({"--summary", "--pinned-limit", "1G"}, {client("workloads"), "too-large", "pinned"}).err;
  EXPECT_THAT(said, HasSubstr("1 allocation failed at pinned-limit or managed-limit"));
  EXPECT_THAT(said, Not(HasSubstr("  pinned memory ")));
}

TEST(PreloadReport, GivesTheTimeThatStartingCudaTook) {
  for (const char* flag : {"--summary", "--observe"}) {
    EXPECT_THAT(run({flag}, {client("workloads"), "slow-start", "device"}).err,
                testing::ContainsRegex("starting CUDA took ([0-9]{3}\\...|[0-9.]+ s).* for "
                                       "contexts; cuInit was not timed"));
    EXPECT_THAT(run({flag}, {client("loader"), "runtime-13"}).err,
                testing::ContainsRegex("and [0-9.]+ m?s for cuInit"));
  }
  EXPECT_EQ(run({}, {client("look_ups"), "cuInit:2000:0"}).out, "driver");
}

TEST(PreloadReport, ALinkedProgramWritesOneSummaryWithOrWithoutThePreload) {
  for (const char* name : {"pool_user", "own_pool"}) {
    for (const Words& command : {Words{client(name)}, {"env", "-u", "LD_PRELOAD", client(name)}}) {
      const Outcome outcome = run({"--summary", "--log-level", "error"}, command);
      EXPECT_EQ(outcome.out, "done\n");
      EXPECT_EQ(occurrences(outcome.err, "warmpool:"), 1) << outcome.err;
      EXPECT_THAT(outcome.err, HasSubstr(std::string("summary of ") + name));
      EXPECT_THAT(outcome.err, HasSubstr("  verdict: "));
    }
  }
}

TEST(PreloadReport, ALinkedProgramsSummaryCoversADestroyedPoolAndGoesToTheLogFile) {
  const ScratchFolder folder;
  const Words unloaded = {"env", "-u", "LD_PRELOAD", client("own_pool")};
  EXPECT_EQ(run({"--summary", "--log-file", folder.path() / "log"}, unloaded).err, "");
  EXPECT_THAT(folder.read("log"), testing::ContainsRegex("device memory +18 +2 "));
  EXPECT_THAT(run({}, unloaded).err, Not(HasSubstr("summary")));
}

TEST(PreloadReport, LogFileTakesThePlaceOfStderr) {
  const ScratchFolder folder;
  const Outcome outcome =
      run({"--summary", "--log-file", folder.path() / "log"}, {client("linked")});
  EXPECT_EQ(outcome.err, "");
  EXPECT_THAT(folder.read("log"), HasSubstr("summary of linked"));
}

TEST(PreloadReport, SurvivesAProgramThatClosesStderrAtExit) {
  EXPECT_THAT(run({"--summary"}, {client("linked"), "close-stderr"}).err, HasSubstr("summary of"));
}

TEST(PreloadReport, NeverGoesIntoAReusedDescriptor) {
  const ScratchFolder folder;
  const Outcome outcome =
      run({"--summary"}, {client("linked"), "reuse-descriptors", folder.path() / "data"});
  EXPECT_EQ(outcome.out, "done\n");
  EXPECT_EQ(folder.read("data"), "");
}

TEST(PreloadReport, NeverGoesIntoAReusedDescriptorThatWasTheLogFile) {
  const ScratchFolder folder;
  const char* script =
      R"(WARMPOOL_LOG_FILE=/dev/fd/9 exec "$0" reuse-descriptors "$1" 9>/dev/null)";
  const Outcome outcome =
      run({"--summary"}, {"bash", "-c", script, client("linked"), folder.path() / "data"});
  EXPECT_EQ(outcome.out, "done\n");
  EXPECT_EQ(folder.read("data"), "");
}

TEST(PreloadReport, ReachesTheReaderOfAPipe) {
  const ScratchFolder folder;
  const char* script = R"(mkfifo "$1"; cat "$1" & WARMPOOL_LOG_FILE=$1 timeout 60 "$0"; wait)";
  const Outcome outcome =
      run({"--summary"}, {"bash", "-c", script, client("linked"), folder.path() / "pipe"});
  EXPECT_THAT(outcome.out, HasSubstr("summary of linked"));
}

TEST(PreloadReport, ReachesAReaderThatWaitedBeforeTheCommandStarted) {
  const ScratchFolder folder;
  const std::string pipe = folder.path() / "pipe";
  ASSERT_EQ(mkfifo(pipe.c_str(), 0600), 0);
  auto text = std::async(std::launch::async, [&] { return folder.read("pipe"); });
  const Outcome outcome =
      run({"--summary", "--log-file", pipe}, {"timeout", "60", client("linked")});
  EXPECT_EQ(outcome.out, "done\n");
  EXPECT_THAT(text.get(), HasSubstr("summary of linked"));
}

TEST(PreloadReport, ForkedChildDoesNotRepeatIt) {
  EXPECT_EQ(occurrences(run({"--summary"}, {client("linked"), "fork"}).err, "warmpool:"), 1);
}

TEST(PreloadReport, OnlyTheFirstProcessSaysThatNothingWasIntercepted) {
  const Outcome outcome = run({"--summary"}, {"env", "bash", "-c", "ls; (true); ls; exit 0"});
  EXPECT_EQ(occurrences(outcome.err, "warmpool:"), 1);
  EXPECT_THAT(outcome.err, HasSubstr("nothing was intercepted in bash"));
  EXPECT_THAT(outcome.err, HasSubstr("RTLD_DEEPBIND"));
  EXPECT_THAT(outcome.err, Not(HasSubstr("simulated driver")));
  EXPECT_THAT(outcome.err, Not(HasSubstr("only --summary")));
}

TEST(PreloadReport, LauncherIsSilentIfAChildReports) {
  const Outcome outcome =
      run({"--summary"}, {"bash", "-c", R"("$0"; "$0"; exec ls)", client("linked")});
  EXPECT_EQ(occurrences(outcome.err, "summary of linked"), 2);
  EXPECT_THAT(outcome.err, Not(HasSubstr("nothing was intercepted")));
}

TEST(PreloadReport, BadVariableGivesOneMessageAndTheProgramRuns) {
  for (const char* bad : {"WARMPOOL_LIMIT=lots", "WARMPOOL_LOG_FILE=/dev/null/log"}) {
    const Outcome outcome =
        run({"--summary"},
            {"env", bad, "bash", "-c", R"(ls >/dev/null; "$0"; exit 0)", client("linked")});
    EXPECT_EQ(outcome.out, "done\n");
    EXPECT_EQ(occurrences(outcome.err, "warmpool:"), 1) << outcome.err;
    EXPECT_THAT(outcome.err, HasSubstr("the preload is off"));
  }
}

}  // namespace
}  // namespace warmpool
