#include "stats/views.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <set>

#include "base/units.hpp"
#include "inspect/snapshot/published_folder.hpp"
#include "stats/figures.hpp"
#include "stats/sample.hpp"
#include "term/table.hpp"
#include "trace/scratch_folder.hpp"

namespace warmpool::command {
namespace {

using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;

class Views : public testing::Test {
 protected:
  [[nodiscard]] std::string text() const { return process_text({"s.json", false, snapshot}); }

  Snapshot snapshot = sample();
  PoolSnapshot& pool = snapshot.pools[0];
};

TEST_F(Views, ThePartsAddUpToTheDeviceWithSeveralPoolsOnIt) {
  snapshot.pools.resize(4, snapshot.pools[0]);
  snapshot.pools[2].stats.reserved_bytes = kGiB;
  snapshot.pools[3].device = 1;
  for (const char* line :
       {"live +7.0 GiB", "cached +64.0 MiB +largest free span 32.0 MiB", "fences +48.0 MiB",
        "graphs +400.0 MiB", "= reserved +7.5 GiB.*limit 8.0 GiB", "other pools +1.0 GiB",
        "outside the pool +1.5 GiB", "free +70.0 GiB", "= device total +80.0 GiB",
        "outside the pool +unknown", "kv-cache +6.0 GiB +85.7% +2", "thread cache +900 +90.0%",
        "or new +20 +2.0%", "half within 4.0 us, 99% within 30.0 ms",
        "cuMemCreate +960 +48.0 ms"}) {
    EXPECT_THAT(text(), ContainsRegex(line));
  }
}

TEST(ManagedViews, ItsPartsAddUpToTheDeviceAndTheHost) {
  const Snapshot snapshot = read_snapshot(kSampleOfVersion2);
  const std::string text = pool_text(snapshot, snapshot.pools.at(2));
  for (const char* line :
       {"pool 0, managed 0 \\(NVIDIA H100\\), backing whole", "= reserved +96.0 GiB",
        "other pools +7.5 GiB", "outside the pool +4.5 GiB", "free +100.0 GiB",
        "= device and host total +208.0 GiB"}) {
    EXPECT_THAT(text, ContainsRegex(line));
  }
  // Managed memory may be on the host, so it is no part of the device's sum.
  EXPECT_EQ(use_of(snapshot, snapshot.pools[0]).pools_bytes,
            snapshot.pools[0].stats.reserved_bytes);
  EXPECT_EQ(use_of(snapshot, snapshot.pools[0]).total_bytes, 80 * kGiB);
}

TEST(ManagedViews, AdviceAndMetricsNameItsKind) {
  const Survey survey{{{"s.json", false, read_snapshot(kSampleOfVersion2)}}, 0, {}};
  EXPECT_THAT(advice_for(survey.processes[0].snapshot).back(),
              HasSubstr("raise WARMPOOL_MANAGED_LIMIT from 100.0 GiB"));
  EXPECT_THAT(list_text(survey), ContainsRegex("managed 0 +96.0 GiB"));
  EXPECT_THAT(prometheus_text(survey),
              HasSubstr(R"(memory="managed",device="0",pool="0"} 103079215104)"));
}

TEST_F(Views, ALongTableKeepsItsLargestRowsAndStillAddsUp) {
  pool.sizes.clear();
  for (std::uint64_t i = 1; i <= 20; ++i) pool.sizes.push_back({i * kKiB, {i * kMiB, 1}});
  EXPECT_THAT(text(), ContainsRegex("BLOCKS\n  10.0 KiB +10.0 MiB"));
  EXPECT_THAT(text(), ContainsRegex("\\(9 more\\) +45.0 MiB +[0-9.]+% +9\n"));
}

TEST_F(Views, AdviceNamesTheHolderAndWhatStopsThePool) {
  const auto holder = HasSubstr(R"(refused 1 allocation: the tag "kv-cache" holds 6.0 GiB)");
  EXPECT_THAT(
      advice_for(snapshot),
      ElementsAre(holder, "raise WARMPOOL_LIMIT from 8.0 GiB: the device has room for 77.5 GiB"));
  pool.free_bytes = 0;
  EXPECT_THAT(advice_for(snapshot), ElementsAre(holder, HasSubstr("72.5 GiB is outside")));
  pool.total_bytes = 8 * kGiB;
  EXPECT_THAT(advice_for(snapshot), ElementsAre(holder, HasSubstr("ask for less")));
  pool.stats.graph_bytes = kGiB;
  pool.stats.cached_bytes = 2 * kGiB;
  EXPECT_THAT(advice_for(snapshot),
              ElementsAre(holder, HasSubstr("lower WARMPOOL_PAGE_SIZE"), HasSubstr("graphs hold")));
}

TEST_F(Views, WithoutTagsAdviceNamesACallSiteOrSaysHowToGetOne) {
  snapshot.labels[1].tag = snapshot.labels[2].tag = "";
  pool.holders = {{0, {kGiB / 2, 1}}, {2, {6 * kGiB, 2}}};
  EXPECT_THAT(advice_for(snapshot).at(0), HasSubstr("call site \"Cache::grow"));
  snapshot.labels[2].stack.clear();
  EXPECT_THAT(advice_for(snapshot).at(0),
              HasSubstr("6.5 GiB has no tag; run with WARMPOOL_STACKS"));
}

TEST_F(Views, ACallSiteIsNotBlamedWhileMoreWasNotSampled) {
  snapshot.labels[1].tag = snapshot.labels[2].tag = "";
  pool.holders = {{0, {5 * kGiB, 100'000}}, {2, {2 * kGiB, 1}}};
  EXPECT_THAT(advice_for(snapshot).at(0), HasSubstr("5.0 GiB has no tag and was not sampled"));
}

TEST_F(Views, AdviceNamesTheHeadroomOrAnotherPoolThatIsInTheWay) {
  pool.limit_bytes.reset();
  pool.headroom_bytes = 70 * kGiB;
  EXPECT_EQ(advice_for(snapshot).at(1), "lower WARMPOOL_HEADROOM from 70.0 GiB");
  pool.headroom_bytes = 0;
  PoolSnapshot other = pool;
  other.pool = 5;
  other.stats.failed_allocations = 0;
  snapshot.pools.push_back(other);
  EXPECT_THAT(advice_for(snapshot).at(1),
              HasSubstr(R"(pool 5, device 0, where the tag "kv-cache" holds)"));
}

TEST_F(Views, APoolWithRoomGetsNoAdvice) {
  pool.stats.failed_allocations = 0;
  EXPECT_THAT(advice_for(snapshot).at(0), HasSubstr("nearly full"));
  pool.limit_bytes.reset();
  EXPECT_THAT(advice_for(snapshot), ElementsAre());
}

TEST_F(Views, MemoryThatWaitsOnFencesIsNoShortage) {
  pool.stats.waiting_bytes += std::exchange(pool.stats.live_bytes, 0);
  EXPECT_THAT(advice_for(snapshot), ElementsAre(HasSubstr("refused"), HasSubstr("WARMPOOL_LIMIT")));
  pool.stats.failed_allocations = 0;
  EXPECT_THAT(advice_for(snapshot), ElementsAre());
}

TEST_F(Views, TheUsersTextStaysText) {
  const Survey survey{{{kNastyText, true, nasty_sample()}}, 0, {}};
  const Process& process = survey.processes[0];
  for (const std::string& output : {process_text(process), process_json(process), list_text(survey),
                                    list_json(survey), prometheus_text(survey)}) {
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
