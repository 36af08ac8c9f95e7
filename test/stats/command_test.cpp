#include "tools/command.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/stat.h>

#include <nlohmann/json.hpp>

#include "inspect/snapshot/published.hpp"
#include "stats/child.hpp"
#include "stats/sample.hpp"
#include "stats/survey.hpp"
#include "trace/scratch_folder.hpp"

namespace warmpool {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;
using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;

class StatsCommand : public testing::Test {
 protected:
  StatsCommand() {
    snapshot.reason = "published";
    snapshot.pid = getpid();
  }

  // A command that loaded the driver would fail.
  [[nodiscard]] Outcome run(const std::vector<std::string>& arguments) const {
    return run_command(arguments, {"WARMPOOL_PUBLISH_FOLDER=" + folder, "WARMPOOL_DRIVER=/none"});
  }

  void expect_refusal(const std::vector<std::string>& arguments, int status,
                      const testing::Matcher<std::string>& cause) const {
    const Outcome outcome = run(arguments);
    EXPECT_EQ(outcome.status, status) << outcome.err;
    EXPECT_THAT(outcome.err, cause);
    EXPECT_EQ(outcome.out, "");
  }

  ScratchFolder scratch;
  std::string folder = scratch.path();
  std::string pid = std::to_string(getpid());
  Snapshot snapshot = sample();
  Publication publication{folder};
};

TEST_F(StatsCommand, NoProcessesIsNoError) {
  const Outcome outcome = run({"stats"});
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.out, HasSubstr("no process publishes a pool in " + folder));
  EXPECT_EQ(json::parse(run({"stats", "--json"}).out)["processes"], json::array());
  EXPECT_THAT(run({"stats", "--prometheus"}).out, HasSubstr("\nwarmpool_processes 0\n"));
}

TEST_F(StatsCommand, ItListsAProcessAndShowsItByPidOrFile) {
  ASSERT_TRUE(publication.write(snapshot));
  EXPECT_THAT(run({"stats"}).out, ContainsRegex(pid + " +3 +device 0 +7.0 GiB +7.5 GiB +8.0 GiB"));
  EXPECT_THAT(run({"top"}).out, ContainsRegex("70.0 GiB +80.0 GiB\n.*PID.*kv-cache"));
  for (const std::string& target : {pid, publication.path()}) {
    EXPECT_THAT(run({"stats", target}).out, AllOf(HasSubstr("running"), HasSubstr("kv-cache")));
  }
  const ScratchFolder other;
  EXPECT_THAT(run({"stats", "--publish-folder", other.path()}).out, HasSubstr("no process"));
}

TEST_F(StatsCommand, ItWatchesAProcessAndWaitsForTheDriversFigures) {
  Snapshot unwatched = snapshot;
  unwatched.pools[0].free_bytes.reset();
  ASSERT_TRUE(publication.write(unwatched));
  const std::jthread process([&] {
    if (eventually([&] { return is_watched(publication.path()); })) publication.write(snapshot);
  });
  EXPECT_THAT(run({"stats", pid}).out, ContainsRegex("free +70.0 GiB"));
  EXPECT_FALSE(is_watched(publication.path()));
}

TEST_F(StatsCommand, ASnapshotOfAFailureShowsTheErrorAndWhatToChange) {
  const Outcome outcome = run_command({"stats", kSample}, {"LD_DEBUG=files"});
  EXPECT_THAT(outcome.out, ContainsRegex("cannot allocate 2.0 GiB.*WARMPOOL_LIMIT.*kv-cache"));
  EXPECT_THAT(outcome.err, AllOf(HasSubstr("libc.so"), testing::Not(HasSubstr("libcuda"))));
}

TEST_F(StatsCommand, ItsJsonAddsUpAndCanBeReadAgain) {
  const std::string saved = folder + "/saved.json";
  ASSERT_EQ(run({"stats", kSample, "--json", "-o", saved}).status, 0);
  const json report = json::parse(run({"stats", saved, "--json"}).out);
  EXPECT_EQ(report["pools"][0]["outside_bytes"], 2560LL << 20);
  EXPECT_EQ(report["running"], false);
  EXPECT_THAT(report["advice"].dump(), HasSubstr("WARMPOOL_LIMIT"));
  EXPECT_EQ(report["pools"][0]["cause"], "limit");
  const std::string before = scratch.read("saved.json");
  expect_refusal({"stats", saved, "-o", saved}, 2, HasSubstr("is the input"));
  EXPECT_EQ(scratch.read("saved.json"), before);
}

TEST_F(StatsCommand, AllAddsTheTablesAndADashIsStandardOutput) {
  ASSERT_TRUE(publication.write(snapshot));
  EXPECT_THAT(run({"stats", pid}).out, testing::Not(HasSubstr("cuMemCreate")));
  EXPECT_THAT(run({"stats", pid, "--all", "-o", "-"}).out, HasSubstr("cuMemCreate"));
  EXPECT_THAT(run({"stats", "--all"}).out, ContainsRegex("COMMAND.*cuMemCreate"));
}

TEST_F(StatsCommand, EachRoundOfWatchBeginsWithTheTime) {
  ASSERT_TRUE(publication.write(snapshot));
  const std::jthread process([&] {
    eventually([&] { return is_watched(publication.path()); });
    publication.withdraw();
  });
  const Outcome outcome = run({"stats", pid, "--watch", "--interval", "10ms"});
  EXPECT_THAT(outcome.out, ContainsRegex("^20[0-9-]+ [0-9:]{8} [^\n]*\nprocess " + pid));
  EXPECT_THAT(outcome.err, HasSubstr("the process has ended"));
}

TEST_F(StatsCommand, WhatItCannotDoIsRefusedWithTheCause) {
  expect_refusal({"stats", pid}, 2, AllOf(HasSubstr("publishes nothing"), HasSubstr("--observe")));
  expect_refusal({"top", "99999999999"}, 2, HasSubstr("there is no process 99999999999"));
  expect_refusal({"stats", "none\x1b.json"}, 2, HasSubstr("none\\x1b.json: No such file"));
  expect_refusal({"stats", scratch.write("t.csv", "op,id\n")}, 2, HasSubstr("if it is a trace"));
  expect_refusal({"stats", "--publish-folder", "/none"}, 2, HasSubstr("folder /none"));
  expect_refusal({"stats", "--json", "--prometheus"}, 2, HasSubstr("warmpool stats --help"));
  expect_refusal({"top", "--interval", "0"}, 2, HasSubstr("from 10ms"));
  expect_refusal({"stats", "--watch", "-o", "/none/x"}, 1, HasSubstr("cannot write /none/x"));
}

TEST_F(StatsCommand, TwoContainersWithOnePidAreToldApartByFile) {
  Publication second(folder);
  ASSERT_TRUE(publication.write(snapshot));
  snapshot.host = "other";
  ASSERT_TRUE(second.write(snapshot));
  expect_refusal(
      {"stats", pid}, 2,
      AllOf(HasSubstr(publication.path()), HasSubstr(second.path()), HasSubstr("other")));
  EXPECT_THAT(run({"stats"}).out, AllOf(HasSubstr("node7"), HasSubstr("other")));
  EXPECT_THAT(run({"stats", second.path()}).out, HasSubstr("on other"));
}

TEST_F(StatsCommand, AFileOfANewerReleaseIsNamedAndTheRestAreListed) {
  Publication newer(folder);
  ASSERT_TRUE(publication.write(snapshot) && newer.write(snapshot));
  std::ofstream(newer.path()) << R"({"format": "warmpool-snapshot", "version": 3})";
  const Outcome outcome = run({"stats"});
  EXPECT_THAT(outcome.out, HasSubstr("kv-cache"));
  EXPECT_THAT(outcome.err, AllOf(HasSubstr(newer.path()), HasSubstr("format version 3")));
}

TEST_F(StatsCommand, WithoutPermissionItSaysHowToGetIt) {
  Publication closed(folder, 0);
  ASSERT_TRUE(closed.write(snapshot));
  fs::permissions(folder, static_cast<fs::perms>(0755));
  Child reader([&] {
    command::StatsOptions options;
    options.folder = folder;
    if (!give_up_root()) return 10;
    if (!command::Surveyor(options).look().notes.at(0).starts_with("no permission")) return 11;
    options.target = pid;
    try {
      command::Surveyor(options).look();
    } catch (const command::Failure& failure) {
      if (std::string(failure.what()).find("WARMPOOL_PUBLISH_MODE") == std::string::npos) return 12;
      return static_cast<int>(failure.status());
    }
    return 13;
  });
  EXPECT_EQ(reader.wait(), 1);
}

TEST_F(StatsCommand, WatchReplacesAFileThatTheExporterCanReadUntilTheProcessEnds) {
  const ScratchFolder out;
  const std::string file = out.path() / "gpu.prom";
  ASSERT_TRUE(publication.write(snapshot));
  Child watcher([&] {
    umask(077);
    return execl(WARMPOOL_COMMAND, "warmpool", "stats", pid.c_str(), "--prometheus", "--watch",
                 "--interval", "10ms", "--publish-folder", folder.c_str(), "-o", file.c_str(),
                 nullptr);
  });
  ASSERT_TRUE(eventually([&] { return fs::exists(file); }));
  EXPECT_EQ(fs::status(file).permissions(), static_cast<fs::perms>(0644));
  std::ifstream opened_earlier(file);
  const std::string earlier = out.read("gpu.prom");
  snapshot.pools[0].stats.allocations = 123456;
  ASSERT_TRUE(publication.write(snapshot));
  EXPECT_TRUE(
      eventually([&] { return out.read("gpu.prom").find(" 123456\n") != std::string::npos; }));
  EXPECT_EQ(std::string(std::istreambuf_iterator<char>(opened_earlier), {}), earlier);
  publication.withdraw();
  EXPECT_EQ(watcher.wait(), 0);
  EXPECT_THAT(out.read("gpu.prom"), HasSubstr("warmpool_processes 0\n"));
  EXPECT_EQ(files_in(out.path()), 1);
}

TEST_F(StatsCommand, APooledProcessIsShownUntilItIsKilledAndThenLeavesNothing) {
  const ScratchFolder input;
  std::string rows = "op,id,bytes\nalloc,1,16777216\n";
  for (int i = 0; i < 50'000; ++i) rows += "alloc,2,512\nfree,2,512\n";
  const std::string trace = input.write("t.csv", rows);
  Child pooled([&] {
    return execl(WARMPOOL_COMMAND, "warmpool", "replay", trace.c_str(), "--sim", "--passes",
                 "100000", "--publish-folder", folder.c_str(), nullptr);
  });
  pid = std::to_string(pooled.pid());
  json pool;
  ASSERT_TRUE(eventually([&] {
    const Outcome outcome = run({"stats", pid, "--json"});
    if (outcome.status != 0) return false;
    pool = json::parse(outcome.out)["pools"][0];
    return pool["stats"]["live_bytes"] >= 16 << 20 && !pool["free_bytes"].is_null();
  }));
  std::uint64_t sum = 0;
  for (const char* part : {"live_bytes", "cached_bytes", "waiting_bytes", "graph_bytes"}) {
    sum += pool["stats"][part].get<std::uint64_t>();
  }
  EXPECT_EQ(pool["stats"]["reserved_bytes"], sum);
  for (const char* part : {"outside_bytes", "free_bytes"}) sum += pool[part].get<std::uint64_t>();
  EXPECT_EQ(pool["total_bytes"], sum);

  ASSERT_EQ(pooled.end(SIGKILL), 128 + SIGKILL);
  EXPECT_GE(files_in(folder), 1);
  expect_refusal({"stats", pid}, 2, HasSubstr("there is no process"));
  EXPECT_EQ(files_in(folder), 0);
}

}  // namespace
}  // namespace warmpool
