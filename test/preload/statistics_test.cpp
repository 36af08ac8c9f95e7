// Statistics of a program that knows nothing of the pool.
#include "formats/snapshot/file.hpp"
#include "formats/trace/trace.hpp"
#include "preload/clients.hpp"
#include "trace/scratch_folder.hpp"

namespace warmpool {
namespace {

namespace fs = std::filesystem;

class Statistics : public testing::Test {
 protected:
  [[nodiscard]] std::string path(const std::string& name) const { return folder.path() / name; }
  [[nodiscard]] std::vector<fs::path> files() const {
    return {fs::directory_iterator(folder.path()), {}};
  }

  ScratchFolder folder;
};

TEST_F(Statistics, TheSnapshotAtExitNamesTheCallSiteOfALeak) {
  EXPECT_EQ(run({"--stacks", "on", "--snapshot-at-exit", path("%h-%p")}, {client("holder")}).status,
            0);
  const Snapshot end = read_snapshot(files().at(0));
  EXPECT_EQ(files()[0], path(end.host + "-" + std::to_string(end.pid)));
  EXPECT_TRUE(end.preloaded);
  const LabelRow& row = end.pools.at(0).holders.at(0);
  EXPECT_EQ(row.live.bytes, 4U << 20);
  EXPECT_THAT(end.labels.at(row.label).stack.at(0),
              testing::MatchesRegex(R"(load_weights \(.*holder\+0x.*)"));
  EXPECT_THAT(end.labels.at(row.label).stack.at(1),
              testing::MatchesRegex(R"(main \(.*holder\+0x.*)"));
}

TEST_F(Statistics, AfterAResetTheSnapshotHasThePeakAndNoBlocks) {
  EXPECT_EQ(run({"--snapshot-at-exit", path("end")}, {client("holder"), "reset"}).status, 0);
  const Stats stats = read_snapshot(path("end")).pools.at(0).stats;
  EXPECT_EQ(stats.peak_live_bytes, 4U << 20);
  EXPECT_EQ(stats.reserved_bytes, 0U);
}

TEST_F(Statistics, AProgramThatKeepsRunningOutIsToldOfItsSnapshotOnce) {
  const Outcome outcome = run({"--snapshot-on-oom", path("oom")}, {client("holder"), "run-out"});
  EXPECT_EQ(outcome.status, 0);
  EXPECT_EQ(occurrences(outcome.err, path("oom")), 1);
  EXPECT_EQ(read_snapshot(path("oom")).pools.at(0).stats.live_bytes, 4U << 20);
}

TEST_F(Statistics, AProgramIsPublishedWhileItRunsAndLeavesNothing) {
  const std::string wait =
      "for i in $(seq 300); do ls \"$WARMPOOL_PUBLISH_FOLDER\"/*.stats && exit; sleep .1; done; "
      "false";
  EXPECT_EQ(run({"--publish-folder", folder.path()}, {client("holder"), "system", wait}).status, 0);
  EXPECT_THAT(files(), testing::IsEmpty());
}

TEST_F(Statistics, EachProcessOfARunKeepsItsOwnTrace) {
  const std::string holder = "'" + client("holder") + "'";
  const std::string script = holder + " system \"" + holder + "\" && " + holder;
  EXPECT_EQ(run({"--record", path("run.trace")}, {"sh", "-c", script}).status, 0);
  ASSERT_EQ(files().size(), 3U);
  for (const fs::path& file : files()) {
    const Recording recording = read_recording(file);
    EXPECT_FALSE(recording.cut_off);
    EXPECT_EQ(recording.blocks, 1U);
    EXPECT_EQ(recording.command.find(" system ") != std::string::npos, file == path("run.trace"));
  }
}

}  // namespace
}  // namespace warmpool
