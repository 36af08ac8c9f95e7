#include "tools/command.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include "trace/scratch_folder.hpp"
#include "warmpool/settings.hpp"

namespace warmpool {
namespace {

using nlohmann::json;
using testing::HasSubstr;

constexpr std::size_t kMiB = std::size_t{1} << 20;

json report_of(const Outcome& outcome) {
  EXPECT_EQ(outcome.status, 0) << outcome.out << outcome.err;
  // The simulated driver prints what its checker found at exit.
  EXPECT_THAT(outcome.err, testing::Not(HasSubstr("violation")));
  return json::parse(outcome.out);
}

void expect_refusal(const Outcome& outcome, int status, const std::string& cause) {
  EXPECT_EQ(outcome.status, status) << cause;
  EXPECT_THAT(outcome.err, testing::StartsWith("warmpool: "));
  EXPECT_THAT(outcome.err, HasSubstr(cause));
  EXPECT_EQ(outcome.out, "");
}

TEST(Command, PrintsItsVersion) {
  const Outcome outcome = run_command({"--version"});
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.out, testing::MatchesRegex("warmpool [0-9]+\\.[0-9]+\\.[0-9]+\n"));
}

TEST(Command, BadArgumentsAndSettingsAreNamed) {
  expect_refusal(run_command({}), 2, "replay or doctor");
  expect_refusal(run_command({"repaly"}), 2, "repaly");
  expect_refusal(run_command({"replay", "--sim"}), 2, "TRACE");
  expect_refusal(run_command({"replay", "a.csv", "b.csv"}), 2, "b.csv");
  expect_refusal(run_command({"replay", "a.csv", "--passes", "0"}), 2, "--passes");
  expect_refusal(run_command({"doctor", "--device", "1.5"}), 2, "--device");
  expect_refusal(run_command({"doctor", "--sim", "--driver", "cuda"}), 2, "excludes");
  expect_refusal(run_command({"doctor", "--sim", "--log-file", "/dev/null/log"}), 2,
                 "/dev/null/log");
  expect_refusal(run_command({"doctor", "--sim", "--limit", "lots"}), 2, "lots");
  expect_refusal(run_command({"doctor", "--sim"}, {"WARMPOOL_LIMIT=lots"}), 2, "WARMPOOL_LIMIT");
}

class Replay : public testing::Test {
 protected:
  std::string trace(const std::string& rows, const std::string& name = "t.csv") {
    return folder.write(name, "op,id,bytes,stream\n" + rows);
  }

  ScratchFolder folder;
};

TEST_F(Replay, TextSaysThatTheDriverIsSimulated) {
  const Outcome outcome = run_command({"replay", trace("alloc,1,1048576,0\n"), "--sim"});
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.out, testing::ContainsRegex("peak live +1.0 MiB"));
  EXPECT_THAT(outcome.out, HasSubstr("the simulated driver's, not a GPU's"));
}

TEST_F(Replay, EveryPassStartsWithNothingLive) {
  const std::string path = trace("alloc,1,67108864,0\nalloc,2,0,0\nfree,2,0,0\n");
  const json report = report_of(run_command({"replay", path, "--sim", "--json", "--passes", "3"}));
  EXPECT_EQ(report.at("peak_live_bytes"), 64 * kMiB);
  EXPECT_FALSE(report.contains("corrupt_blocks"));
  ASSERT_EQ(report.at("passes").size(), 3U);
  EXPECT_GT(report.at("passes")[0].at("driver_allocations"), 0);
  EXPECT_EQ(report.at("passes")[2].at("driver_allocations"), 0);
  EXPECT_EQ(report.at("passes")[2].at("operations"), 3);
  EXPECT_GT(report.at("passes")[2].at("seconds"), 0);
}

TEST_F(Replay, BlocksFreedOnOtherStreamsKeepTheirContents) {
  std::string rows;
  for (int i = 0; i < 300; ++i) {
    rows += "alloc," + std::to_string(i) + "," + std::to_string(i % 7 * 700'001 + i % 9) + "," +
            std::to_string(i % 3) + "\n";
    if (i >= 10) rows += "free," + std::to_string(i - 10) + ",," + std::to_string(i % 4) + "\n";
  }
  for (const char* backing : {"mapped", "whole"}) {
    const json report = report_of(run_command({"replay", trace(rows), "--sim", "--json", "--verify",
                                               "--passes", "2", "--backing", backing}));
    EXPECT_EQ(report.at("backing"), backing);
    EXPECT_EQ(report.at("corrupt_blocks"), 0);
  }
}

TEST_F(Replay, AFailedAllocationIsCountedAndItsFreeSkipped) {
  const std::string path = trace("alloc,1,1073741824,0\nfree,1,,0\nalloc,2,512,0\nfree,2,,0\n");
  const Outcome outcome = run_command({"replay", path, "--sim", "--json", "--limit", "64MiB"});
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("cannot allocate"));
  const json report = json::parse(outcome.out);
  EXPECT_EQ(report.at("failed_allocations"), 1);
  EXPECT_EQ(report.at("peak_live_bytes"), 512);
  EXPECT_EQ(report.at("passes")[0].at("operations"), 3);
}

TEST_F(Replay, TheLargestSizeThatATraceMayHoldFailsCleanly) {
  const std::string path = trace("alloc,1,281474976710656,0\n");
  const Outcome outcome = run_command({"replay", path, "--sim", "--json"});
  EXPECT_EQ(outcome.status, 1);
  EXPECT_EQ(json::parse(outcome.out).at("failed_allocations"), 1);
}

TEST_F(Replay, AFlagOverridesItsVariable) {
  const std::string path = trace("alloc,1,134217728,0\n");
  const std::vector<std::string> variables = {"WARMPOOL_DRIVER=sim", "WARMPOOL_LIMIT=64MiB"};
  EXPECT_EQ(run_command({"replay", path}, variables).status, 1);
  EXPECT_EQ(run_command({"replay", path, "--limit", "1GiB"}, variables).status, 0);
}

TEST_F(Replay, AnyFileNameGivesValidJsonAndInertText) {
  const std::string path = trace("alloc,1,8,0\n", "caf\xe9\x1b.csv");
  EXPECT_THAT(report_of(run_command({"replay", path, "--sim", "--json"})).at("trace"),
              testing::ResultOf([](const json& name) { return name.get<std::string>(); },
                                testing::EndsWith("caf\xef\xbf\xbd\x1b.csv")));
  EXPECT_THAT(run_command({"replay", path, "--sim"}).out, HasSubstr("caf\\xe9\\x1b.csv"));
}

TEST_F(Replay, CompactStaysNearThePeakOfThreeStreams) {
  const json report =
      report_of(run_command({"replay", std::string(WARMPOOL_TRACES) + "/ddp_train.csv.zst", "--sim",
                             "--json", "--compact", "--passes", "20"}));
  EXPECT_EQ(report.at("streams"), 3);
  EXPECT_EQ(report.at("failed_allocations"), 0);
  EXPECT_LE(report.at("peak_reserved_bytes"),
            report.at("peak_live_bytes").get<std::size_t>() * 103 / 100 + 16 * kMiB);
}

TEST_F(Replay, ABadTraceNamesFileLineAndCause) {
  expect_refusal(run_command({"replay", trace("free,1,8,0\n"), "--sim", "--json"}), 2,
                 "t.csv:2: free of the unknown id");
}

TEST_F(Replay, WithoutADriverItSuggestsTheSimulatedOne) {
  const std::string absent = folder.path() / "libcuda.so.1";
  expect_refusal(run_command({"replay", trace("alloc,1,8,0\n"), "--driver", absent}), 3, "--sim");
}

struct BundledTrace {
  const char* name;
  std::size_t events;
  std::size_t peak_live_bytes;
  double pytorch_ratio;  // Peak reserved to peak live bytes, with expandable segments on an H100.
};

class ReplayBundled : public testing::TestWithParam<BundledTrace> {
 protected:
  static json replay(std::vector<std::string> arguments = {}) {
    const std::string path = std::string(WARMPOOL_TRACES) + "/" + GetParam().name + ".csv.zst";
    arguments.insert(arguments.begin(), {"replay", path, "--sim", "--json"});
    return report_of(run_command(arguments));
  }

  static std::size_t tight_limit() { return GetParam().peak_live_bytes * 103 / 100 + 16 * kMiB; }
};

TEST_P(ReplayBundled, HasNoFailureAndReservesLittleMoreThanPyTorch) {
  const BundledTrace& trace = GetParam();
  const json report = replay();
  EXPECT_EQ(report.at("simulated"), true);
  EXPECT_EQ(report.at("failed_allocations"), 0);
  EXPECT_EQ(report.at("peak_live_bytes"), trace.peak_live_bytes);
  EXPECT_GE(report.at("peak_reserved_bytes"), trace.peak_live_bytes);
  EXPECT_LE(report.at("peak_reserved_bytes").get<double>(),
            (trace.pytorch_ratio + 0.02) * static_cast<double>(trace.peak_live_bytes));
  EXPECT_EQ(report.at("passes")[0].at("operations"), trace.events);
}

// Many passes, since pages that have moved leave blocks more scattered than at first.
TEST_P(ReplayBundled, CompletesUnderALimitJustAboveItsPeak) {
  const json report = replay({"--limit", std::to_string(tight_limit()), "--passes", "20"});
  EXPECT_EQ(report.at("failed_allocations"), 0);
  EXPECT_LE(report.at("peak_reserved_bytes"), tight_limit());
}

TEST_P(ReplayBundled, CompactStaysUnderThatLimitUnasked) {
  EXPECT_LE(replay({"--compact", "--passes", "20"}).at("peak_reserved_bytes"), tight_limit());
}

TEST_P(ReplayBundled, ItsColdProfileIsEnoughForAWarmRun) {
  const ScratchFolder folder;
  const json cold = replay({"--save-profile", folder.path() / "p", "--passes", "2"});
  const json warm = replay({"--warm-up", folder.path() / "p", "--passes", "2"});
  for (const json& pass : warm.at("passes")) EXPECT_EQ(pass.at("driver_allocations"), 0);
  const auto needed = cold.at("peak_reserved_bytes").get<std::size_t>();
  EXPECT_LE(warm.at("peak_reserved_bytes"), needed + needed / 256 + 8 * kMiB);
}

INSTANTIATE_TEST_SUITE_P(Traces, ReplayBundled,
                         testing::Values(BundledTrace{"cupy_radar", 5126, 1077899392, 1.270},
                                         BundledTrace{"gnn_train", 27567, 5391204484, 1.130},
                                         BundledTrace{"gpt2_train", 85418, 10647782684, 1.067},
                                         BundledTrace{"llama_generate", 125239, 3165127709, 1.044},
                                         BundledTrace{"llama_lora", 75230, 5197943260, 1.213},
                                         BundledTrace{"resnet_train", 38557, 4047383520, 1.012}),
                         [](const auto& test) { return test.param.name; });

TEST(Doctor, EveryCheckPassesOnTheChosenDeviceWhateverTheLimit) {
  const json report =
      report_of(run_command({"doctor", "--sim", "--json", "--device", "1", "--limit", "2MiB"}));
  EXPECT_EQ(report.at("ok"), true);
  EXPECT_EQ(report.at("simulated"), true);
  EXPECT_EQ(report.at("device"), 1);
  EXPECT_EQ(report.at("backing"), "mapped");
  EXPECT_EQ(report.at("devices")[1].at("granularity_bytes"), 2 * kMiB);
  EXPECT_EQ(report.at("settings").size(), list_settings().size());
  EXPECT_EQ(report.at("settings").at("driver"), "sim");
  ASSERT_EQ(report.at("checks").size(), 5U);
  for (const json& check : report.at("checks")) EXPECT_EQ(check.at("result"), "passed") << check;
}

TEST(Doctor, SaysWhichBackingItChoseAndWhy) {
  const json report = report_of(run_command({"doctor", "--sim", "--json"}, {"PMI_SIZE=2"}));
  EXPECT_EQ(report.at("backing"), "whole");
  EXPECT_EQ(report.at("backing_reason"), "PMI_SIZE shows several MPI ranks");
  EXPECT_THAT(run_command({"doctor", "--sim"}, {"PMI_SIZE=2"}).out,
              testing::HasSubstr("whole, because PMI_SIZE shows several MPI ranks"));
}

TEST(Doctor, LeavesTheProgramsFilesAlone) {
  const ScratchFolder folder;
  for (const std::string name : {"SAVE_PROFILE", "SNAPSHOT_AT_EXIT", "RECORD"}) {
    const std::string variable = "WARMPOOL_" + name + "=" + folder.write(name, "mine").string();
    EXPECT_EQ(run_command({"doctor", "--sim"}, {variable}).status, 0);
    EXPECT_EQ(folder.read(name), "mine");
  }
}

// tools/demo.sh looks for these words.
TEST(Doctor, TextSaysThatTheDriverIsSimulated) {
  const Outcome outcome = run_command({"doctor", "--sim", "--backing", "whole"});
  EXPECT_EQ(outcome.status, 0) << outcome.out;
  EXPECT_THAT(outcome.out, HasSubstr("simulated driver"));
  EXPECT_THAT(outcome.out, testing::ContainsRegex("backing in use +whole"));
}

TEST(Doctor, SaysWhyThereIsNoUsableGpu) {
  expect_refusal(run_command({"doctor", "--driver", "/absent/libcuda.so.1"}), 3, "no CUDA driver");
  expect_refusal(run_command({"doctor", "--sim"}, {"WARMPOOL_SIM_DRIVER_VERSION=11080"}), 3,
                 "too old");
  expect_refusal(run_command({"doctor", "--sim"}, {"WARMPOOL_SIM_DEVICES=0"}), 3, "error 100");
  expect_refusal(run_command({"doctor", "--sim", "--device", "7"}), 3, "device 7");
}

}  // namespace
}  // namespace warmpool
