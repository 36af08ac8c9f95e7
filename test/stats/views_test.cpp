#include "stats/views.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <set>

#include "base/units.hpp"
#include "inspect/snapshot/published_folder.hpp"
#include "stats/figures.hpp"
#include "stats/jobs.hpp"
#include "term/table.hpp"
#include "trace/scratch_folder.hpp"

namespace warmpool::command {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

class Views : public testing::Test {
 protected:
  [[nodiscard]] std::string text() const {
    return process_text({"s.json", false, snapshot}, {true});
  }

  Snapshot snapshot = sample();
  PoolSnapshot& pool = snapshot.pools[0];
};

TEST_F(Views, ThePartsAddUpToTheDeviceWithSeveralPoolsOnIt) {
  snapshot.pools.resize(4, snapshot.pools[0]);
  snapshot.pools[2].stats.reserved_bytes = kGiB;
  snapshot.pools[3].device = 1;
  for (const char* line :
       {"live +7.0 GiB", "cached +64.0 MiB", "largest free piece is 32.0 MiB", "waiting +48.0 MiB",
        "graphs +400.0 MiB", "= reserved +7.5 GiB[^\n]*limit is 8.0 GiB", "other pools +1.0 GiB",
        "outside +1.5 GiB", "free +70.0 GiB +of 80.0 GiB on the device", "free +unknown",
        "kv-cache +6.0 GiB +85.7% +2", "thread's cache +900 +90.0%", "or new memory +20 +2.0%",
        "half of them took under 4.0 us, 99% under 30.0 ms", "cuMemCreate +960 +48.0 ms"}) {
    EXPECT_THAT(text(), ContainsRegex(line));
  }
}

TEST(ManagedViews, ItsPartsAddUpToTheDeviceAndTheHost) {
  const Snapshot snapshot = read_snapshot(kSampleOfVersion2);
  const std::string text = parts_text(snapshot, snapshot.pools.at(2));
  for (const char* line : {"= reserved +96.0 GiB", "other pools +7.5 GiB", "outside +4.5 GiB",
                           "free +100.0 GiB +of 208.0 GiB on the device with the host"}) {
    EXPECT_THAT(text, ContainsRegex(line));
  }
  // Managed memory may be on the host, so it is no part of the device's sum.
  EXPECT_EQ(use_of(snapshot, snapshot.pools[0]).pools_bytes,
            snapshot.pools[0].stats.reserved_bytes);
  EXPECT_EQ(use_of(snapshot, snapshot.pools[0]).total_bytes, 80 * kGiB);
}

TEST(ManagedViews, AdviceAndMetricsNameItsKind) {
  const Survey survey{{{"s.json", false, read_snapshot(kSampleOfVersion2)}}, 0, {}};
  EXPECT_THAT(process_text(survey.processes[0], {true}), HasSubstr("WARMPOOL_MANAGED_LIMIT"));
  EXPECT_THAT(list_text(survey), ContainsRegex("managed( 0)? +96.0 GiB"));
  EXPECT_THAT(prometheus_text(survey),
              ContainsRegex(R"(memory="managed",device="0",[^ ]*pool="0"\} 103079215104)"));
}

TEST_F(Views, ALongTableKeepsItsLargestRowsAndStillAddsUp) {
  pool.sizes.clear();
  for (std::uint64_t i = 1; i <= 20; ++i) pool.sizes.push_back({i * kKiB, {i * kMiB, 1}});
  EXPECT_THAT(text(), ContainsRegex("BLOCKS\n  10.0 KiB +10.0 MiB"));
  EXPECT_THAT(text(), ContainsRegex("\\(9 more\\) +45.0 MiB +[0-9.]+% +9\n"));
}

TEST(Summary, ItLeadsWithTheDiagnosisAndTheGrowingHolderAndFitsAScreen) {
  Process process = leaking(failing(job(4121, 1)));
  Snapshot& snapshot = process.snapshot;
  for (std::uint32_t i = 0; i < 30; ++i) {
    const auto label = static_cast<std::uint32_t>(snapshot.labels.size());
    snapshot.labels.push_back({std::string(100, 'x') + std::to_string(i), {}});
    snapshot.pools[0].holders.push_back({label, {kMiB, 1}});
  }
  const std::string text = process_text(process, {false, 80});
  EXPECT_LE(lines_of(text).size(), 23U) << text;
  for (const std::string_view line : lines_of(text)) EXPECT_LE(width_of(line), 80U) << line;
  EXPECT_THAT(text, ContainsRegex("out of memory 2369 times.*why: .*next: .*= reserved.*HOLDER\n"
                                  "[^\n]*10.0 MiB a second +kv-cache.*more\\)\n"
                                  "pinned: 0 B live, 2.0 MiB reserved\n--all"));
  for (const char* word : {"fence", "backing", "heap", "context-wide", "slab"}) {
    EXPECT_THAT(text, Not(HasSubstr(word)));
  }
}

TEST(Summary, TheUsersLineIsTheHolderAndItsGrowthCountsOnce) {
  Process process = job(4121, 1);
  const Label site{"torch",
                   {"forward (/env/site-packages/torch/nn/modules/linear.py:125)",
                    "evaluate (/home/me/train.py:88)"}};
  process.snapshot.labels = {{}, {"torch", {}}, site};
  PoolSnapshot& pool = process.snapshot.pools[0];
  pool.holders = {{1, {5 * kGiB, 3}}, {2, {2 * kGiB, 1}}};
  const diagnosis::Growth growth{kGiB, 1'000'000'000};
  pool.growing = {{{"torch", {}}, 7 * kGiB, 4, growth}, {site, 2 * kGiB, 1, growth}};
  EXPECT_THAT(process_text(process),
              ContainsRegex("HOLDER\n[^\n]*1.0 GiB a second +evaluate \\(train.py:88\\)\n"
                            " +5.0 GiB +71.4% +3 +torch\n"));
  EXPECT_THAT(process_text(process, {true}), Not(HasSubstr("linear.py")));
  EXPECT_THAT(prometheus_text({{process}, 0, {}}),
              AllOf(ContainsRegex("\nwarmpool_growth_bytes_per_second[^ ]* 1073741824\n"),
                    ContainsRegex("\nwarmpool_until_full_seconds[^ ]* 70")));
}

TEST(Summary, PausedMemoryIsShownEverywhere) {
  Survey survey{{job(4121, 1)}, 0, {}};
  EXPECT_THAT(process_text(survey.processes[0]), Not(HasSubstr("paused")));
  survey.processes[0].snapshot.pools[0].stats.paused_bytes = 3 * kGiB;
  EXPECT_THAT(process_text(survey.processes[0]), ContainsRegex("paused +3.0 GiB"));
  EXPECT_THAT(list_text(survey), ContainsRegex("PAUSED.* 3.0 GiB +paused"));
  EXPECT_THAT(prometheus_text(survey), ContainsRegex("\nwarmpool_paused_bytes[^ ]* 3221225472\n"));
}

TEST(Wrapping, ItKeepsEveryWordWhole) {
  EXPECT_EQ(wrapped("aa bb cc /a/long/path d", 5), "aa bb\n  cc\n  /a/long/path\n  d\n");
}

TEST_F(Views, TheUsersTextStaysText) {
  const Survey survey{{{kNastyText, true, nasty_sample()}}, 0, {}};
  const Process& process = survey.processes[0];
  for (const std::string& output :
       {process_text(process), process_text(process, {true}), process_json(process),
        list_text(survey), list_json(survey), prometheus_text(survey)}) {
    EXPECT_THAT(output, HasSubstr("</script>"));
    EXPECT_FALSE(can_drive_a_terminal(output));
    EXPECT_THAT(output, testing::Not(HasSubstr("\nb")));
  }
}

TEST_F(Views, ColumnsCountWideCharactersTwice) {
  Table table("lr");
  table.add({"重み", "1"});
  table.add({"é", "22"});
  EXPECT_EQ(table.text(""), "重み   1\né     22\n");
  EXPECT_EQ(fit("重み", 3), "重");
}

// Two containers with one PID and host name, and two tags that are printed alike.
Survey look_alikes() {
  Snapshot snapshot = nasty_sample();
  snapshot.labels[3].tag = "</script>\"a\\\"\nb\\x1b[2J\xc2\x9b\xff";
  return {{{new_published_path("/"), true, snapshot}, {new_published_path("/"), true, snapshot}},
          0,
          {}};
}

TEST(Prometheus, NoSeriesIsGivenTwice) {
  const std::string text = prometheus_text(look_alikes());
  std::set<std::string_view> seen;
  std::size_t live = 0;
  for (const std::string_view line : lines_of(text)) {
    EXPECT_TRUE(seen.insert(line.substr(0, line.rfind(' '))).second) << line;
    if (line.starts_with("warmpool_live_bytes{") && line.ends_with(" 7516192768")) ++live;
  }
  EXPECT_EQ(live, 2U);
}

TEST(Prometheus, ItHasRanksBaseUnitsAndACumulativeHistogram) {
  const std::string text = prometheus_text({{{"s.json", false, sample()}}, 0, {}});
  const std::string labels = R"({pid="4121",host="node7",job_id="991",rank="3",local_rank="1")";
  const std::string pool = labels + R"(,memory="device",device="0",pool="0")";
  for (const std::string& line :
       {"process_info" + labels + R"(,program="serve"} 1)",
        "memory_outside_bytes" + labels + R"(,memory="device",device="0"} 2684354560)",
        "tag_live_bytes" + pool + R"(,tag="kv-cache"} 6442450944)",
        "driver_call_seconds_total" + pool + R"(,call="cuMemCreate"} 0.048)",
        "slow_path_duration_seconds_bucket" + pool + R"(,le="0.000008"} 16)",
        "slow_path_duration_seconds_bucket" + pool + R"(,le="+Inf"} 20)",
        "slow_path_duration_seconds_count" + pool + "} 20"}) {
    EXPECT_THAT(text, HasSubstr("\nwarmpool_" + line + "\n"));
  }
}

TEST(Prometheus, ItsOwnParserReadsTheTagsBack) {
  const auto python = [](const std::string& arguments) {
    return std::system(("/usr/bin/python3 " + arguments).c_str());
  };
  if (python("-c 'import prometheus_client'") != 0) {
    GTEST_SKIP() << "it needs python3-prometheus-client";
  }
  const ScratchFolder folder;
  const std::string script = folder.write("check.py", R"(import sys
from prometheus_client.parser import text_string_to_metric_families as parse
families = {family.name: family for family in parse(sys.stdin.read())}
assert families["warmpool_slow_path_duration_seconds"].type == "histogram"
assert all(family.type != "unknown" for family in families.values())
tags = {s.labels.get("tag"): s.value for s in families["warmpool_tag_live_bytes"].samples}
assert tags == {None: 2**29, '</script>"a\\"\nb' + r"\x1b[2J\xc2\x9b\xff": 6.5 * 2**30}, tags
)");
  const std::string metrics = folder.write("metrics", prometheus_text(look_alikes()));
  EXPECT_EQ(python("'" + script + "' < '" + metrics + "'"), 0);
}

}  // namespace
}  // namespace warmpool::command
