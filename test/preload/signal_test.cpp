// Programs that call exit from a signal handler, with the thread inside the pool.
#include "formats/trace/trace.hpp"
#include "preload/clients.hpp"
#include "trace/scratch_folder.hpp"

namespace warmpool {
namespace {

using testing::HasSubstr;
using testing::Not;

class ExitFromAHandler : public testing::Test {
 protected:
  std::string run_with_all_last_words(const Words& command) {
    const Outcome outcome =
        run({"--summary", "--save-profile", folder.path() / "profile", "--snapshot-at-exit",
             folder.path() / "snapshot", "--record", folder.path() / "trace"},
            command);
    EXPECT_EQ(outcome.status, 7);
    EXPECT_FALSE(read_recording(folder.path() / "trace").cut_off);
    return outcome.err;
  }

  const ScratchFolder folder;
};

TEST_F(ExitFromAHandler, SavesEverythingIfNoLockIsInTheWay) {
  const std::string said = run_with_all_last_words({client("interrupted"), "cuStreamCreate"});
  EXPECT_THAT(said, HasSubstr("device pool: 1 allocation"));
  EXPECT_THAT(said, Not(HasSubstr("signal handler")));
  EXPECT_THAT(folder.read("profile"), HasSubstr(R"("count": 1)"));
  EXPECT_THAT(folder.read("snapshot"), HasSubstr(R"("exit")"));
}

TEST_F(ExitFromAHandler, EndsAPreloadedProgramThatHoldsALock) {
  const std::string said = run_with_all_last_words({client("interrupted"), "cuEventQuery"});
  EXPECT_THAT(said, has_row("stream-ordered frees", 1));
  EXPECT_THAT(said, HasSubstr("a signal handler called exit"));
}

TEST_F(ExitFromAHandler, EndsAProgramWhoseStaticPoolHoldsALock) {
  EXPECT_THAT(run_with_all_last_words(
                  {"env", "-u", "LD_PRELOAD", client("interrupted"), "cuEventQuery", "linked"}),
              HasSubstr("a signal handler called exit"));
}

class ExitFromAFormerHandler : public ExitFromAHandler,
                               public testing::WithParamInterface<std::string> {};

TEST_P(ExitFromAFormerHandler, EndsTheProgram) {
  EXPECT_THAT(run_with_all_last_words({client("interrupted"), "cuEventQuery", GetParam()}),
              HasSubstr("a signal handler called exit"));
}

INSTANTIATE_TEST_SUITE_P(, ExitFromAFormerHandler, testing::Values("once", "default", "ignored"),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace warmpool
