// `early-start`, which starts CUDA beside the program's own set-up.
#include "preload/clients.hpp"
#include "trace/scratch_folder.hpp"

namespace warmpool {
namespace {

constexpr const char* kOnlyTheUsualWarning =
    "warmpool warning: running on the simulated driver, not on a GPU\n";

Outcome start_early(const Words& command, Words flags = {}, int devices = 1) {
  flags.emplace_back("--early-start");
  return run(flags, command, {"WARMPOOL_SIM_DEVICES=" + std::to_string(devices)});
}

TEST(EarlyStart, IsOffByDefault) {
  EXPECT_EQ(run({}, {client("slow_starter"), "look"}).out, "cold\n");
}

TEST(EarlyStart, TheContextIsReadyAndStillEndsWithTheProgramsLastRelease) {
  const Outcome outcome = start_early({client("slow_starter"), "use"});
  EXPECT_EQ(outcome.out, "context\nstarted\n");
  EXPECT_EQ(outcome.err, kOnlyTheUsualWarning);
}

TEST(EarlyStart, NoContextIsMadeWhereTheDeviceIsNotKnown) {
  EXPECT_EQ(start_early({client("slow_starter"), "look"}, {}, 2).out, "started\n");
}

TEST(EarlyStart, TheProfileIsFollowedBeforeTheFirstCall) {
  const ScratchFolder folder;
  const std::string first = folder.path() / "first";
  const std::string second = folder.path() / "second";
  EXPECT_EQ(start_early({client("slow_starter"), "use"}, {"--save-profile", first}).status, 0);
  // A pool that nothing has used saves no profile.
  const Outcome outcome =
      start_early({client("slow_starter"), "look"}, {"--warm-up", first, "--save-profile", second});
  EXPECT_EQ(outcome.err, kOnlyTheUsualWarning);
  EXPECT_THAT(folder.read("second"), testing::HasSubstr("device"));
}

TEST(EarlyStart, AProgramThatMayForkIsLeftAlone) {
  EXPECT_EQ(start_early({client("slow_forker"), "look"}).out, "cold\n");
}

TEST(EarlyStart, AProgramThatMayChooseItsDevicesIsLeftAlone) {
  EXPECT_EQ(start_early({client("slow_chooser"), "look"}).out, "cold\n");
}

TEST(EarlyStart, ALauncherIsLeftAloneAndPassesTheSettingOn) {
  const Outcome outcome =
      start_early({"env", client("slow_starter"), "look"}, {"--log-level", "info"});
  EXPECT_EQ(outcome.out, "context\n");
  EXPECT_EQ(occurrences(outcome.err, "not built with CUDA"), 1);
}

TEST(EarlyStart, NothingStartsWhileThePreloadOnlyObserves) {
  EXPECT_EQ(start_early({client("slow_starter"), "look"}, {"--observe"}).status, 2);
  EXPECT_EQ(start_early({"env", "WARMPOOL_OBSERVE=1", client("slow_starter"), "look"}).out,
            "cold\n");
}

TEST(EarlyStart, AnExitAtOnceEndsTheStartBeforeAnyExitHandlerRuns) {
  for (int round = 0; round < 5; ++round) {
    const Outcome outcome = start_early({client("slow_starter"), "exit"});
    EXPECT_EQ(outcome.status, 0);
    EXPECT_EQ(outcome.out, "settled\n");
  }
}

TEST(EarlyStart, AFailureIsLeftForTheProgramToMeet) {
  const Outcome outcome =
      run({"--early-start"}, {client("slow_starter"), "look"}, {"CUDA_VISIBLE_DEVICES=-1"});
  EXPECT_EQ(outcome.out, "cold\n");
  EXPECT_EQ(outcome.err, "");
}

}  // namespace
}  // namespace warmpool
