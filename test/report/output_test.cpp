// What the command writes, and where.
#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include <set>

#include "base/paths.hpp"
#include "base/shell_word.hpp"
#include "inspect/snapshot/json.hpp"
#include "inspect/snapshot/situation.hpp"
#include "report/advice.hpp"
#include "report/page.hpp"
#include "report/perfetto.hpp"
#include "report/script.hpp"
#include "tools/command.hpp"
#include "trace/scratch_folder.hpp"

namespace warmpool::report {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;
using testing::Not;

constexpr const char* kTrace = "op,id,bytes\nalloc,1,4194304\nfree,1,\n";

nlohmann::json perfetto_events(Script script) {
  std::string text;
  write_perfetto(Analysis(script.recording), [&](std::string_view part) { text += part; });
  return nlohmann::json::parse(text).at("traceEvents");
}

TEST(ReportOutput, TheInputIsNeverOverwrittenByAnyOfItsNames) {
  const ScratchFolder folder;
  const fs::path trace = folder.write("a.csv", kTrace);
  fs::create_symlink(trace, folder.path() / "soft");
  fs::create_hard_link(trace, folder.path() / "hard");
  for (const char* flag : {"-o", "--perfetto"}) {
    for (const char* name : {"a.csv", "./a.csv", "soft", "hard"}) {
      const Outcome outcome = run_command({"report", trace, flag, folder.path() / name});
      EXPECT_EQ(outcome.status, 2);
      EXPECT_THAT(outcome.err, HasSubstr("is the input"));
    }
  }
  EXPECT_EQ(folder.read("a.csv"), kTrace);
}

TEST(ReportOutput, APageIsNotWrittenOverAnotherTraceOrAsJson) {
  const ScratchFolder folder;
  const std::string trace = folder.write("t.csv", kTrace);
  for (const char* name : {"other.trace", "other.json"}) {
    const Outcome outcome = run_command({"report", trace, "-o", folder.write(name, "kept")});
    EXPECT_THAT(outcome.err, HasSubstr("-o writes a web page"));
    EXPECT_EQ(folder.read(name), "kept");
  }
}

TEST(ReportOutput, ANameTakesTheHostsAsOtherPathsDo) {
  const ScratchFolder folder;
  const std::string trace = folder.write("t.csv", "op,id,bytes\nalloc,1,8\n");
  run_command({"report", trace, "-o", folder.path() / "%h.html"});
  run_command({"stats", "--publish-folder", folder.path(), "-o", folder.path() / "%h.txt"});
  EXPECT_NE(folder.read(paths::host_name() + ".html"), "");
  EXPECT_NE(folder.read(paths::host_name() + ".txt"), "");
}

TEST(ReportOutput, ABadInputLeavesTheOldPage) {
  const ScratchFolder folder;
  const Outcome outcome = run_command({"report", folder.write("a.csv", "op,id,bytes\nfree,7,1\n"),
                                       "-o", folder.write("out.html", "old")});
  EXPECT_EQ(outcome.status, 2);
  EXPECT_THAT(outcome.err, HasSubstr("a.csv:2:"));
  EXPECT_EQ(folder.read("out.html"), "old");
}

TEST(ReportOutput, AFileThatFailsHalfwayLeavesTheOldOneAndNoDraft) {
  const ScratchFolder folder;
  const auto fail = [](const Write& write) {
    write("half");
    throw std::bad_alloc();
  };
  EXPECT_THROW(replace_file(folder.write("out.json", "old"), fail), std::bad_alloc);
  EXPECT_EQ(folder.read("out.json"), "old");
  EXPECT_EQ(std::distance(fs::directory_iterator(folder.path()), {}), 1);
}

TEST(ReportOutput, OutputsThatCannotWorkAreRefusedByName) {
  const ScratchFolder folder;
  const std::string trace = folder.write("a.csv", kTrace);
  const std::string snapshot = folder.write("a.json", to_json(failed_snapshot()));
  const std::string out = folder.path() / "out";
  EXPECT_THAT(run_command({"report", trace, "-o", folder.path()}).err, HasSubstr("is a folder"));
  EXPECT_THAT(run_command({"report", trace, "-o", out + "/x"}).err, HasSubstr("does not exist"));
  EXPECT_THAT(run_command({"report", trace, "-o", out, "--perfetto", out}).err,
              HasSubstr("the same file"));
  EXPECT_THAT(run_command({"report", snapshot, "--perfetto", out}).err, HasSubstr("needs a trace"));
  EXPECT_FALSE(fs::exists(out));
}

TEST(ReportOutput, ASnapshotGivesItsDiagnosisItsErrorAndAPage) {
  const ScratchFolder folder;
  const Outcome outcome = run_command({"report", folder.write("a.json", to_json(failed_snapshot())),
                                       "-o", folder.path() / "out.html"});
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.out, testing::StartsWith("Out of memory: the limit is 4.0 GiB"));
  EXPECT_THAT(outcome.out, HasSubstr("the error was: cannot allocate 2.0 GiB\n"));
  EXPECT_THAT(outcome.out, HasSubstr("WARMPOOL_LIMIT=20480MiB"));
  EXPECT_THAT(folder.read("out.html"), testing::EndsWith("</html>\n"));
}

TEST(ReportOutput, ADashIsStandardOutputWhichThenHasNothingElse) {
  const ScratchFolder folder;
  const std::string trace = folder.write("a.csv", kTrace);
  const Outcome page = run_command({"report", trace, "-o", "-"});
  EXPECT_THAT(page.out, testing::StartsWith("<!doctype html>"));
  EXPECT_THAT(page.out, testing::EndsWith("</html>\n"));
  EXPECT_THAT(page.err, HasSubstr("4.0 MiB live"));
  EXPECT_TRUE(nlohmann::json::accept(run_command({"report", trace, "--perfetto", "-"}).out));
  EXPECT_TRUE(nlohmann::json::accept(
      run_command({"report", trace, "--json", "-o", folder.path() / "a.html"}).out));
  EXPECT_NE(folder.read("a.html"), "");
  for (const char* second : {"--json", "--perfetto=-"}) {
    const Outcome both = run_command({"report", trace, "-o", "-", second});
    EXPECT_EQ(both.status, 2);
    EXPECT_THAT(both.err, HasSubstr("only one of"));
  }
}

TEST(ReportOutput, TheJsonAndTheSummaryLeadWithTheDiagnosisAndNameTheGpu) {
  const Report report = leaking_job(200).report();
  const nlohmann::json pool = nlohmann::json::parse(to_json_text(report)).at("pools").at(0);
  EXPECT_EQ(pool.at("diagnosis").at("cause"), "leak");
  EXPECT_EQ(pool.at("device_uuid"), "GPU-5fd4");
  EXPECT_EQ(pool.at("limit_bytes"), 8 * kGiB);
  EXPECT_EQ(pool.at("growing").at(0).at("stack").at(0).at("place"), "/job/train.py:88");
  EXPECT_EQ(pool.at("holders").at(0).at("at_last_failure").at("live_bytes"), 171 * 30 * kMiB);
  EXPECT_EQ(pool.at("failures").at(0).at("first_seconds"), 51.6);
  const std::string headline = pool.at("diagnosis").at("headline");
  EXPECT_THAT(to_summary(report), testing::StartsWith("Out of memory: " + headline));
  EXPECT_THAT(to_summary(report), HasSubstr("GPU-5fd4, bus 00000000:1B:00.0"));
}

TEST(ReportOutput, TheSnapshotOfALeakWarnsOnlyUntilThePoolRunsOut) {
  Snapshot snapshot;
  PoolSnapshot& pool = snapshot.pools.emplace_back();
  pool.limit_bytes = 8 * kGiB;
  pool.total_bytes = 80 * kGiB;
  pool.stats.allocations = pool.stats.live_blocks = 7;
  pool.stats.live_bytes = pool.stats.reserved_bytes = 7 * kGiB;
  pool.growing = {{{"kv-cache", {}}, 7 * kGiB, 7, diagnosis::Growth{kGiB, 1'000'000'000}}};
  EXPECT_THAT(to_summary(report_on(snapshot, "")), testing::StartsWith("Warning: the tag"));
  pool.stats.failed_allocations = 1;
  pool.last_failure = present_situation(snapshot, pool);
  pool.last_failure->failed = true;
  const Report report = report_on(snapshot, "");
  EXPECT_THAT(to_summary(report), testing::StartsWith("Out of memory: the tag"));
  EXPECT_EQ(report.pools.at(0).seconds_until_full, std::nullopt);
}

TEST(ReportOutput, TheSummaryNamesEveryPool) {
  Script script;
  script.recording.pools.push_back({MemoryKind::device, 1, "", "mapped", 80 * kGiB});
  script.allocate(0, 2 * kGiB);
  script.pool = 1;
  script.allocate(0, kGiB);
  EXPECT_THAT(to_summary(script.report()), HasSubstr("Device 1: at most 1.0 GiB live"));
}

TEST(ReportOutput, HostileTagsStayTextInTheSummaryAndInThePagesSource) {
  const Report report = with_hostile_tags().report();
  EXPECT_THAT(to_summary(report), HasSubstr("Largest holder: \\x1b[2Jescape"));
  const std::string page = to_page(report);
  for (const char* raw : {"<!--", "<img", "<script>window", "\x1b", "\xff", "\u2028"}) {
    EXPECT_THAT(page, Not(HasSubstr(raw)));
  }
}

TEST(ReportOutput, AFileNameIsOneWordInTheLineToType) {
  EXPECT_EQ(shell_word("runs/a-1.trace"), "runs/a-1.trace");
  EXPECT_EQ(shell_word("-a"), "./-a");
  EXPECT_EQ(shell_word("it's $(x);"), R"('it'\''s $(x);')");
  EXPECT_EQ(shell_word("a\n'\\"), R"($'a\x0a\'\\')");
}

TEST(ReportPerfetto, HasCountersCallsAndBlocksAtTheirTimes) {
  Bytes most_live = 0;
  std::multiset<std::string> slices;
  for (const nlohmann::json& event : perfetto_events(out_of_memory())) {
    const std::string name = event.at("name");
    const std::string phase = event.at("ph");
    if (name == "live") most_live = std::max<Bytes>(most_live, event.at("args").at("bytes"));
    if (phase != "C" && phase != "M") {
      slices.insert((phase + " ").append(name).append(" ").append(event["ts"].dump()));
    }
  }
  EXPECT_EQ(most_live, 3 * kGiB);
  EXPECT_THAT(slices, testing::ElementsAre("X allocate 1.3", "X failed allocation 5.0",
                                           "b cache 3.0", "b cache 4.0", "b weights 2.0",
                                           "e cache 6.0", "e cache 7.0", "e weights 7.0"));
}

TEST(ReportPerfetto, HostileTagsStayText) {
  std::set<std::string> names;
  for (const nlohmann::json& event : perfetto_events(with_hostile_tags()))
    names.insert(event["name"]);
  for (const auto& [tag, shown] : kHostileTags) EXPECT_TRUE(names.contains(shown)) << shown;
}

}  // namespace
}  // namespace warmpool::report
