#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <random>

#include "base/files.hpp"
#include "record/stat_names.hpp"
#include "stats/sample.hpp"
#include "stats/views.hpp"
#include "trace/scratch_folder.hpp"

namespace warmpool {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::ThrowsMessage;

std::string sample_text() { return read_file(kSample, kMiB); }

std::string with(std::string_view old, std::string_view text) {
  std::string all = sample_text();
  return all.replace(all.find(old), old.size(), text);
}

Snapshot parse(std::string_view text) { return parse_snapshot(text, "s.json"); }

TEST(SnapshotFormat, TheSampleOfVersionOneOpens) {
  const Snapshot snapshot = sample();
  EXPECT_EQ(snapshot.rank, 3);
  EXPECT_EQ(snapshot.labels.at(3).tag, "décodeur");
  EXPECT_EQ(snapshot.labels.at(2).stack.at(1), "main");
  const PoolSnapshot& pool = snapshot.pools.at(0);
  EXPECT_EQ(pool.stats.waiting_bytes, 48 * kMiB);
  EXPECT_EQ(pool.limit_bytes, 8 * kGiB);
  EXPECT_EQ(pool.blocks.at(1).address, 0x7f0000000000U + 3 * kGiB);
  EXPECT_EQ(pool.blocks.at(1).label, 2U);
  EXPECT_EQ(pool.slow_paths.buckets.at(15), 4U);
  EXPECT_EQ(snapshot.pools.at(1).free_bytes, std::nullopt);
  EXPECT_EQ(snapshot.pools[1].kind, MemoryKind::pinned);

  Snapshot without_managed = read_snapshot(kSampleOfVersion2);
  without_managed.pools.pop_back();
  EXPECT_EQ(to_json(snapshot), to_json(without_managed));
}

TEST(SnapshotFormat, TheSampleOfVersionTwoOpensAndIsWrittenBackAlike) {
  const Snapshot snapshot = read_snapshot(kSampleOfVersion2);
  ASSERT_EQ(snapshot.pools.size(), kMemoryKinds.size());
  for (std::size_t i = 0; i < kMemoryKinds.size(); ++i) {
    EXPECT_EQ(snapshot.pools[i].kind, kMemoryKinds.at(i));
  }
  EXPECT_EQ(to_json(snapshot), read_file(kSampleOfVersion2, kMiB));
}

TEST(SnapshotFormat, EveryFigureAndAnyTextSurvive) {
  Snapshot snapshot = nasty_sample();
  std::uint64_t next = 0;
  for (const NamedStat& stat : kNamedStats) snapshot.pools[0].stats.*stat.field = ++next;
  snapshot.pools[0].limit_bytes = UINT64_MAX;
  EXPECT_FALSE(can_drive_a_terminal(to_json(snapshot)));
  const Snapshot back = parse(to_json(snapshot));
  next = 0;
  for (const NamedStat& stat : kNamedStats) EXPECT_EQ(back.pools[0].stats.*stat.field, ++next);
  EXPECT_EQ(back.pools[0].limit_bytes, UINT64_MAX);
  EXPECT_EQ(back.labels[1].tag, "</script>\"a\\\"\nb\x1b[2J\xc2\x9b\xef\xbf\xbd");
}

TEST(SnapshotFormat, MissingAndUnknownKeysAreTolerated) {
  const Snapshot snapshot = parse(R"({"version": 1, "later": [{}], "format": "warmpool-snapshot",
      "pools": [{"stats": {"live_bytes": 1.024e3, "new": 1}, "slow_paths": {"buckets": [1]},
                 "blocks": [[512, 512, 0], [0, 512, 0, "more"]]}]})");
  EXPECT_EQ(snapshot.labels.size(), 1U);
  EXPECT_EQ(snapshot.pools.at(0).stats.live_bytes, 1024U);
  EXPECT_EQ(snapshot.pools[0].slow_paths.buckets.size(), Latency::kBuckets);
  EXPECT_EQ(snapshot.pools[0].blocks.at(1).address, 512U);
}

TEST(SnapshotFormat, ItOpensAsEditorsAndPowerShellSaveIt) {
  const ScratchFolder folder;
  const std::string text = read_file(kSampleOfVersion2, kMiB);
  std::string little = "\xff\xfe";
  std::string big = "\xfe\xff";
  for (const char byte : text) {
    little += {byte, '\0'};
    big += {'\0', byte};
  }
  for (const std::string& saved : {"\xef\xbb\xbf" + text, "\r\n" + text + "\r\n", little, big}) {
    EXPECT_TRUE(is_snapshot(folder.write("s", saved)));
    EXPECT_EQ(to_json(read_snapshot(folder.path() / "s")), text);
  }
  EXPECT_FALSE(is_snapshot(folder.write("s", "op,id,bytes\n")));
  EXPECT_FALSE(is_snapshot(folder.path() / "none"));
}

TEST(SnapshotFormat, ABadFileIsRefusedWithItsNameAndTheCause) {
  const auto expect_refused = [](const std::filesystem::path& path, const std::string& cause) {
    EXPECT_THAT([&] { read_snapshot(path); },
                ThrowsMessage<SnapshotError>(AllOf(HasSubstr(path.string()), HasSubstr(cause))));
  };
  const ScratchFolder folder;
  std::string pools = R"("pools": [)";
  for (int i = 0; i < 4096; ++i) pools += "{},";
  for (const auto& [text, cause] : std::vector<std::pair<std::string, std::string>>{
           {"", "it is empty"},
           {sample_text().substr(0, 400), "not valid JSON: parse error at line"},
           {"[1]", "not a snapshot"},
           {with("snapshot", "profile"), "not a snapshot"},
           {std::string(100'000, '['), "nested more than 16 deep"},
           {with(R"("version": 1)", R"("version": 3)"),
            "format version 3, and this release reads up to version 2"},
           {with(R"("version": 1)", R"("version": 0)"), "format version 0"},
           {with(R"("pinned": true)", R"("pinned": "yes")"), R"("pinned" is of type string)"},
           {R"({"format": "warmpool-snapshot", "version": 2, "pools": [{"kind": "tape"}]})",
            R"(unknown kind of memory "tape")"},
           {"\xff\xfe{ }", "not valid in the encoding that its byte-order mark names"},
           {with("7516192768", "-5"), R"("live_bytes" is "-5")"},
           {with("7516192768", "1e18"), "from 0 to 1125899906842624"},
           {with(R"("label": 3)", R"("label": 4)"), R"("holders" refers to label 4)"},
           {with(",3]", ",4]"), R"("blocks" refers to label 4)"},
           {with(",3]", "]"), "not a list of 3 numbers"},
           {with("139637976727552", "18446744073709551615"), R"("address")"},
           {with(R"("tag": "")", R"("tag": "x")"), "first of its labels"},
           {with("[0,0,12", "[0,0,0,12"), "more than 24"},
           {with(R"("pools": [)", pools), "more than 4096 pools"},
           {with(R"("node7")", "7"), R"("host" is of type number)"}}) {
    expect_refused(folder.write("bad", text), cause);
  }
  expect_refused(folder.path() / "none", "No such file");
  std::filesystem::resize_file(folder.path() / "bad", 64 * kGiB);
  expect_refused(folder.path() / "bad", "larger than 256.0 MiB");
}

TEST(SnapshotFormat, ASmallFileCannotTakeMuchMemory) {
  const auto snapshot_with = [](const char* list, std::string_view row, int rows) {
    std::string text = R"({"format": "warmpool-snapshot", "version": 2, "pools": [{")";
    text.append(list).append("\": [");
    for (int i = 0; i < rows; ++i) text += row;
    return text + "{}]}]}";
  };
  EXPECT_THAT([&] { parse(snapshot_with("streams", "{},", 500'000)); },
              ThrowsMessage<SnapshotError>(HasSubstr("too many rows that hold nothing")));
  EXPECT_THAT([&] { parse(snapshot_with("streams", "\n\n\n\n\n", 1'000'000)); },
              ThrowsMessage<SnapshotError>(HasSubstr("more than 4.0 MiB")));
  EXPECT_EQ(parse(snapshot_with("later", "{},", 500'000)).pools.size(), 1U);
}

TEST(SnapshotFormat, WithTooManyBlocksToReadTheTablesAreWrittenAlone) {
  Snapshot snapshot = sample();
  snapshot.pools[0].blocks.resize(kMostSnapshotBlocks);
  const Snapshot back = parse(to_json(snapshot));
  EXPECT_TRUE(back.pools.at(0).blocks.empty());
  EXPECT_EQ(back.pools[0].holders.size(), 4U);
}

TEST(SnapshotFormat, AnyDamageGivesAnErrorOrASnapshotThatEveryViewCanShow) {
  const std::vector<std::string> values = {"0",
                                           "1",
                                           "4",
                                           "-1",
                                           "0.5",
                                           "null",
                                           "[]",
                                           "{}",
                                           "true",
                                           R"("\u001b[2J\u0000")",
                                           "4294967296",
                                           "1125899906842624",
                                           "9223372036854775807",
                                           "18446744073709551615",
                                           "1e400"};
  const std::array originals = {sample_text(), read_file(kSampleOfVersion2, kMiB)};
  std::mt19937 random(1);
  int refused = 0;
  constexpr int kRounds = 600;
  for (int round = 0; round < kRounds; ++round) {
    std::string text = originals.at(round < kRounds / 2 ? 0 : 1);
    for (auto cuts = 1 + random() % 3; cuts > 0; --cuts) {
      const std::size_t at = random() % text.size();
      const std::size_t colon = text.find(": ", at);
      if (round % 4 == 0 || colon == std::string::npos) {
        const std::size_t length = random() % 4;
        text.replace(at, length, 1, static_cast<char>(random()));
      } else if (text[colon + 2] != '[' && text[colon + 2] != '{') {
        text.replace(colon + 2, text.find_first_of(",}", colon) - colon - 2,
                     values[random() % values.size()]);
      }
    }
    try {
      const command::Survey survey{{{"s.json", round % 2 == 0, parse(text)}}, 0, {}};
      const command::Process& process = survey.processes[0];
      ASSERT_EQ(to_json(parse(to_json(process.snapshot))), to_json(process.snapshot));
      ASSERT_FALSE(can_drive_a_terminal(process_text(process) + process_json(process) +
                                        list_text(survey) + prometheus_text(survey)))
          << text;
    } catch (const SnapshotError& error) {
      ASSERT_FALSE(can_drive_a_terminal(error.what()));
      ++refused;
    }
  }
  EXPECT_GT(refused, kRounds / 5);
  EXPECT_LT(refused, kRounds * 4 / 5);
}

}  // namespace
}  // namespace warmpool
