// Which process `warmpool stats PID` shows when that PID publishes nothing.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "base/paths.hpp"
#include "inspect/snapshot/published.hpp"
#include "inspect/snapshot_files.hpp"
#include "stats/child.hpp"
#include "stats/jobs.hpp"
#include "stats/top/board.hpp"
#include "tools/command.hpp"
#include "trace/scratch_folder.hpp"

namespace warmpool::command {
namespace {

using testing::AllOf;
using testing::HasSubstr;

class Locating : public testing::Test {
 protected:
  Locating() {
    if (const char* before = std::getenv("TMPDIR")) temporary_before_ = before;
    setenv("TMPDIR", temporary.path().c_str(), 1);
  }
  ~Locating() override {
    temporary_before_ ? setenv("TMPDIR", temporary_before_->c_str(), 1) : unsetenv("TMPDIR");
  }

  [[nodiscard]] Outcome stats(std::vector<std::string> arguments) const {
    arguments.insert(arguments.begin(), {"stats", "--publish-folder", folder.path()});
    return run_command(arguments);
  }

  // Returns the PID of a child that has saved a snapshot as a pool does, and has ended.
  static pid_t run_out_of_memory() {
    Child child([] {
      return inspect::save_on_out_of_memory("auto", "cannot allocate 9.0 GiB", false).empty() ? 1
                                                                                              : 0;
    });
    const pid_t pid = child.pid();
    EXPECT_EQ(child.wait(), 0);
    return pid;
  }

  std::function<int()> publishing(const std::string& host = paths::host_name()) const {
    return [this, host]() -> int {
      Snapshot snapshot = job(getpid(), 1).snapshot;
      snapshot.host = host;
      Publication publication(folder.path());
      publication.write(snapshot);
      wait_to_be_killed();
    };
  }

  [[nodiscard]] bool have_published(std::size_t count) const {
    return eventually([&] { return read_published(folder.path()).size() == count; });
  }

  ScratchFolder folder;
  ScratchFolder temporary;

 private:
  std::optional<std::string> temporary_before_;
};

TEST_F(Locating, AnEndedProcessIsShownFromItsOutOfMemorySnapshot) {
  const std::string pid = std::to_string(run_out_of_memory());
  const Outcome outcome = stats({pid});
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.out, HasSubstr("cannot allocate 9.0 GiB"));
  EXPECT_THAT(outcome.err, AllOf(HasSubstr("has ended"), HasSubstr(pid + ".json")));
  EXPECT_THAT(stats({pid + "0000"}).err, HasSubstr("left no out-of-memory snapshot"));
}

TEST_F(Locating, AnEndedProcessIsNeitherWatchedNorExported) {
  const std::string pid = std::to_string(run_out_of_memory());
  for (const char* flag : {"--prometheus", "--watch"}) {
    const Outcome outcome = stats({pid, flag});
    EXPECT_EQ(outcome.status, 2);
    EXPECT_THAT(outcome.err, HasSubstr(pid + ".json"));
  }
}

TEST_F(Locating, TopKeepsAProcessThatEndedOutOfMemoryButNotOneThatOnlyHadItsPid) {
  Process process = job(0, 1);
  process.snapshot.host = paths::host_name();
  process.snapshot.pid = run_out_of_memory();
  Board board;
  board.update({{process, job(7, 1)}, 0, {}}, {});
  for (int round = 0; round < 2; ++round) {
    board.update({}, {});
    ASSERT_EQ(board.survey().processes.size(), 1U);
    EXPECT_FALSE(board.survey().processes[0].running);
    EXPECT_EQ(board.identity_of(board.survey().processes[0]), process.file);
  }

  process.snapshot.unix_milliseconds += 3'600'000;
  Board later;
  later.update({{process}, 0, {}}, {});
  later.update({}, {});
  EXPECT_TRUE(later.survey().processes.empty());
}

TEST_F(Locating, AWrapperLeadsToItsOnlyPooledChildAndListsSeveral) {
  const Child first(publishing());
  const Child elsewhere(publishing("another-container"));
  ASSERT_TRUE(have_published(2));
  const std::string child = std::to_string(first.pid());
  for (const pid_t wrapper : {getpid(), getppid()}) {
    const Outcome outcome = stats({std::to_string(wrapper)});
    EXPECT_THAT(outcome.out, testing::StartsWith("process " + child));
    EXPECT_THAT(outcome.err, HasSubstr("showing process " + child + ", which it started"));
  }

  const Child second(publishing());
  ASSERT_TRUE(have_published(3));
  const Outcome outcome = stats({std::to_string(getpid())});
  EXPECT_EQ(outcome.status, 2);
  EXPECT_THAT(outcome.err, AllOf(HasSubstr("\n  " + child + " on"),
                                 HasSubstr("\n  " + std::to_string(second.pid()) + " on")));
}

}  // namespace
}  // namespace warmpool::command
