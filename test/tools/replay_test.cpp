#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include "tools/command.hpp"
#include "trace/crafted_trace.hpp"
#include "trace/scratch_folder.hpp"

namespace warmpool {
namespace {

using nlohmann::json;
using testing::HasSubstr;
using Op = RecordedEvent::Op;

constexpr std::uint64_t kMiB = 1U << 20U;
constexpr std::uint64_t kNoStream = CraftedTrace::kNoStream;

class ReplayOfThreads : public testing::Test {
 protected:
  Outcome run(const std::string& bytes, std::vector<std::string> flags = {}) {
    flags.insert(flags.begin(), {"replay", folder.write("t", bytes), "--sim", "--json"});
    return run_command(flags);
  }

  json replay(const std::string& bytes, const std::vector<std::string>& flags = {}) {
    const Outcome outcome = run(bytes, flags);
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    EXPECT_THAT(outcome.err, testing::Not(HasSubstr("violation")));
    return json::parse(outcome.out);
  }

  ScratchFolder folder;
};

TEST_F(ReplayOfThreads, BlocksThatCrossThreadsAndStreamsKeepTheRecordedPeak) {
  std::string log = "Thread,Time,Action,Pointer,Size,Stream\n";
  const auto row = [&](int thread, const char* action, int block, int stream) {
    log += std::to_string(thread) + ",0," + action + ",0x" + std::to_string(block + 1) +
           ",1048576,0x1" + std::to_string(stream) + "\n";
  };
  for (int i = 0; i < 200; ++i) {
    row(i % 3, "allocate", i, i % 2);
    if (i >= 9) row(3 + i % 2, "free", i - 9, i % 3);
  }
  const json report = replay(log, {"--verify", "--passes", "2"});
  EXPECT_EQ(report.at("threads"), 5);
  EXPECT_EQ(report.at("streams"), 3);
  EXPECT_EQ(report.at("peak_live_bytes"), 10 * kMiB);
  EXPECT_EQ(report.at("corrupt_blocks"), 0);
  EXPECT_EQ(report.at("passes")[1].at("operations"), 391);
}

TEST_F(ReplayOfThreads, PinnedBlocksAndCallsWithoutAStreamAreKept) {
  CraftedTrace trace;
  trace.pool().pool({MemoryKind::pinned, 0, "", "slabs", 0});
  trace.events(1, {{1, Op::reserve, 512, 64 * kMiB},
                   {2, Op::allocate, 512, kMiB, kNoStream},
                   {3, Op::allocate, 1024, 2 * kMiB},
                   {4, Op::allocate, 512, 4 * kMiB, kNoStream, 1},
                   {5, Op::allocate, 1024, 8, kNoStream, 1}});
  trace.events(2, {{6, Op::free, 512},
                   {7, Op::free, 1024, 0, kNoStream},
                   {8, Op::free, 512, 0, 7, 1},
                   {9, Op::free, 1024, 0, kNoStream, 1}});
  const json report = replay(trace.end(), {"--verify"});
  EXPECT_EQ(report.at("peak_live_bytes"), 3 * kMiB);
  EXPECT_EQ(report.at("peak_pinned_live_bytes"), 4 * kMiB + 8);
  EXPECT_GT(report.at("peak_pinned_reserved_bytes"), 4 * kMiB);
  EXPECT_EQ(report.at("corrupt_blocks"), 0);
  EXPECT_EQ(report.at("passes")[0].at("operations"), 8);
}

TEST_F(ReplayOfThreads, ManagedBlocksStayManaged) {
  CraftedTrace trace;
  trace.pool({MemoryKind::managed, 0, "", "whole", 0});
  trace.events(1, {{1, Op::allocate, 512, 4 * kMiB, kNoStream}, {2, Op::free, 512, 0, 7}});
  const json report = replay(trace.end(), {"--verify"});
  EXPECT_EQ(report.at("peak_managed_reserved_bytes"), 4 * kMiB);
  EXPECT_EQ(report.at("peak_live_bytes"), 0);
  EXPECT_EQ(report.at("corrupt_blocks"), 0);
}

TEST_F(ReplayOfThreads, AnAllocationThatFailedIsTriedWithTheNewSettings) {
  CraftedTrace trace;
  trace.pool().events(1, {{1, Op::allocate, 512, 32 * kMiB}, {2, Op::failure, 0, 64 * kMiB}});
  EXPECT_EQ(replay(trace.end(), {"--passes", "2"}).at("peak_live_bytes"), 96 * kMiB);
  EXPECT_EQ(run(trace.bytes, {"--limit", "64MiB"}).status, 1);
}

TEST_F(ReplayOfThreads, OneOfSeveralDevicesIsReplayed) {
  CraftedTrace trace;
  trace.pool({MemoryKind::device, 5, "", "", 0}).pool({MemoryKind::device, 3, "", "", 0});
  trace.events(1, {{1, Op::allocate, 512, kMiB}});
  trace.events(2, {{2, Op::allocate, 512, 2 * kMiB, 8, 1}});
  EXPECT_THAT(run(trace.end()).err, HasSubstr("replaying device 5 of the trace's 3, 5"));
  EXPECT_EQ(replay(trace.bytes).at("peak_live_bytes"), kMiB);
  EXPECT_EQ(replay(trace.bytes, {"--trace-device", "3"}).at("peak_live_bytes"), 2 * kMiB);
  EXPECT_THAT(run(trace.bytes, {"--trace-device", "0"}).err, HasSubstr("no calls for device 0"));
}

TEST_F(ReplayOfThreads, ThreadsBeyondTheLimitShare) {
  CraftedTrace trace;
  trace.pool();
  for (std::uint32_t i = 1; i <= 300; ++i) trace.events(i, {{i, Op::allocate, i, 512}});
  const Outcome outcome = run(trace.end());
  EXPECT_THAT(outcome.err, HasSubstr("the trace's 300 threads share 256"));
  EXPECT_EQ(json::parse(outcome.out).at("peak_live_bytes"), 300 * 512);
}

TEST_F(ReplayOfThreads, ItsProfileSparesTheNextRunTheDriver) {
  const std::string csv = "op,id,bytes\nalloc,1,50000000\nalloc,2,600\nalloc,3,9000000\n";
  const std::string profile = folder.path() / "app.profile";
  EXPECT_GT(replay(csv, {"--save-profile", profile}).at("passes")[0].at("driver_allocations"), 0);
  EXPECT_EQ(replay(csv, {"--warm-up", profile}).at("passes")[0].at("driver_allocations"), 0);
}

TEST_F(ReplayOfThreads, AProfileMadeWithoutAGpuNamesTheRecordedDevice) {
  CraftedTrace trace;
  trace.pool({MemoryKind::device, 0, "NVIDIA L4", "mapped", 24 * kMiB << 10U});
  trace.events(1, {{1, Op::allocate, 512, 32 * kMiB}});
  replay(trace.end(), {"--save-profile", folder.path() / "app%%.profile"});
  const json profile = json::parse(folder.read("app%.profile"));
  EXPECT_EQ(profile.at("device_name"), "NVIDIA L4");
  EXPECT_EQ(profile.at("device_bytes"), 24 * kMiB << 10U);
}

TEST_F(ReplayOfThreads, AProfileThatCannotBeSavedIsAFailureAndHarmsNoInput) {
  const std::string csv = "op,id,bytes\nalloc,1,8\n";
  EXPECT_EQ(run(csv, {"--save-profile", folder.path() / "absent" / "p"}).status, 1);
  for (const char* flag :
       {"--save-profile", "--record", "--snapshot-at-exit", "--snapshot-on-oom", "--log-file"}) {
    EXPECT_THAT(run(csv, {flag, folder.path() / "." / "t"}).err, HasSubstr("would overwrite"));
    EXPECT_EQ(folder.read("t"), csv);
  }
}

TEST_F(ReplayOfThreads, TheRecordedDeviceAndBackingAreTheDefaults) {
  CraftedTrace trace;
  trace.pool({MemoryKind::device, 0, "NVIDIA T4", "whole", 16 * kMiB << 10U});
  trace.events(1, {{1, Op::allocate, 512, kMiB}, {2, Op::failure, 0, 20 * kMiB << 10U}});
  const Outcome outcome = run(trace.end());
  EXPECT_EQ(json::parse(outcome.out).at("failed_allocations"), 1);
  EXPECT_EQ(json::parse(outcome.out).at("backing"), "whole");
  EXPECT_THAT(outcome.err, HasSubstr("the simulated device has 16.0 GiB"));
  const Outcome chosen =
      run_command({"replay", folder.path() / "t", "--sim", "--json", "--backing", "mapped"},
                  {"WARMPOOL_SIM_DEVICE_BYTES=34359738368"});
  EXPECT_EQ(chosen.status, 0);
  EXPECT_EQ(json::parse(chosen.out).at("backing"), "mapped");
}

TEST_F(ReplayOfThreads, ATraceThatDoesNotFitLeavesTheOldProfile) {
  const Outcome outcome = run("op,id,bytes\nalloc,1,8\nalloc,2,90000000\n",
                              {"--limit", "32MiB", "--save-profile", folder.write("p", "old")});
  EXPECT_THAT(outcome.err, HasSubstr("no profile is saved"));
  EXPECT_EQ(folder.read("p"), "old");
}

TEST_F(ReplayOfThreads, AnotherOfTheProjectsFilesIsNamedForWhatItIs) {
  replay("op,id,bytes\nalloc,1,8\n",
         {"--save-profile", folder.path() / "p", "--snapshot-at-exit", folder.path() / "s"});
  EXPECT_THAT(run(folder.read("p")).err, HasSubstr("it is a warm-up profile"));
  EXPECT_THAT(run(folder.read("s")).err, HasSubstr("it is a snapshot"));
}

TEST_F(ReplayOfThreads, ItsOwnRecordingReplaysAlike) {
  const std::string log =
      "Thread,Action,Pointer,Size,Stream\n1,allocate,0x1,3000000,0x10\n2,allocate,0x2,700,0x20\n"
      "2,free,0x1,0,0x20\n1,allocate,0x1,9000000,0x10\n1,free,0x2,0,0x10\n1,free,0x1,0,0x10\n";
  const json first = replay(log, {"--record", folder.path() / "again.trace"});
  const json second = replay(folder.read("again.trace"));
  for (const char* key : {"threads", "streams", "peak_live_bytes", "peak_reserved_bytes"}) {
    EXPECT_EQ(second.at(key), first.at(key)) << key;
  }
}

TEST(Flags, ASwitchMayBeFollowedByOnOrOff) {
  const Outcome outcome =
      run_command({"doctor", "--sim", "--publish", "off", "--compact", "on", "--json"});
  const json settings = json::parse(outcome.out).at("settings");
  EXPECT_EQ(settings.at("publish"), "off");
  EXPECT_EQ(settings.at("compact"), "on");
}

#if __has_include(<nvtx3/nvToolsExt.h>)
TEST_F(ReplayOfThreads, AProfilerSeesTheDriversCallsInsideTheSlowPath) {
  const std::string trace = folder.write("t", "op,id,bytes\nalloc,1,67108864\n");
  const Outcome outcome = run_command({"replay", trace, "--sim", "--backing", "whole"},
                                      {"NVTX_INJECTION64_PATH=" WARMPOOL_PROFILER});
  EXPECT_THAT(outcome.err, HasSubstr("warmpool:allocate(warmpool:cuMemAlloc())"));
}
#endif

}  // namespace
}  // namespace warmpool
