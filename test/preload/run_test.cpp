#include <unistd.h>

#include <csignal>
#include <filesystem>

#include "preload/clients.hpp"
#include "trace/scratch_folder.hpp"

namespace warmpool {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

void expect_refusal(const Outcome& outcome, int status, const std::string& reason) {
  EXPECT_EQ(outcome.status, status);
  EXPECT_EQ(outcome.out, "");
  EXPECT_THAT(outcome.err, HasSubstr(reason));
}

// Runs a copy of the command and the library that lies under `root`.
Outcome run_from(const fs::path& root) {
  fs::create_directories(root / "bin");
  fs::create_directories(root / "lib");
  fs::copy(WARMPOOL_COMMAND, root / "bin");
  fs::copy(WARMPOOL_PRELOAD, root / "lib");
  return run({}, {"env", "-i", root / "bin/warmpool", "run", "--observe", "--", client("linked")});
}

TEST(Run, KeepsArgumentsAsTheyAre) {
  EXPECT_EQ(run({}, {"printf", "[%s]", "a b", "", "--", "--help", "[1,2]", "run"}).out,
            "[a b][][--][--help][[1,2]][run]");
}

TEST(Run, BecomesTheCommand) {
  EXPECT_EQ(run({}, {"sh", "-c", "echo $PPID"}).out, std::to_string(getpid()) + "\n");
  EXPECT_EQ(run({}, {"sh", "-c", "exit 42"}).status, 42);
  EXPECT_EQ(run({}, {"sh", "-c", "kill -TERM $$"}).status, 128 + SIGTERM);
}

TEST(Run, KeepsAnExistingPreloadAheadOfItsOwn) {
  EXPECT_THAT(run({}, {"printenv", "LD_PRELOAD"}, {"LD_PRELOAD=libm.so.6"}).out,
              testing::MatchesRegex("libm.so.6:[^:]*libwarmpool-preload.so\n"));
}

TEST(Run, FlagsOverrideVariablesAndOthersAreLeftUnset) {
  EXPECT_EQ(run({"--limit", "8GiB"}, {"printenv", "WARMPOOL_LIMIT", "WARMPOOL_BACKING"},
                {"WARMPOOL_LIMIT=1GiB"})
                .out,
            "8GiB\n");
}

TEST(Run, MakesFileSettingsAbsolute) {
  EXPECT_EQ(run({"--warm-up", "a"}, {"printenv", "WARMPOOL_WARM_UP", "WARMPOOL_SAVE_PROFILE"},
                {"WARMPOOL_SAVE_PROFILE=b"})
                .out,
            fs::absolute("a").native() + "\n" + fs::absolute("b").native() + "\n");
}

TEST(Run, FailsAsAShellWould) {
  const ScratchFolder folder;
  expect_refusal(run({}, {"no-such-command"}), 127, "command not found");
  expect_refusal(run({}, {folder.write("plain", "")}), 126, "Permission denied");
}

TEST(Run, RefusesBadArgumentsBeforeStartingAnything) {
  expect_refusal(run_command({"run"}), 2, "no command to run");
  expect_refusal(run({"--limit", "lots"}, {"echo"}), 2, "limit");
  expect_refusal(run({"--log-file", "/dev/null/log"}, {"echo"}), 2, "log-file");
}

TEST(Run, WarnsOfAStaticProgramAndRunsIt) {
  const Outcome outcome = run({}, {client("static")});
  EXPECT_EQ(outcome.status, 7);
  EXPECT_THAT(outcome.err, HasSubstr("statically linked"));
}

TEST(Run, WorksFromAFolderWithASpace) {
  const ScratchFolder folder;
  EXPECT_THAT(run_from(folder.path() / "a b").err, has_row("device allocations", 3));
}

TEST(Run, RefusesAFolderWithAColon) {
  const ScratchFolder folder;
  expect_refusal(run_from(folder.path() / "a:b"), 1, "colon");
}

}  // namespace
}  // namespace warmpool
