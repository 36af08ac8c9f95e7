// Each way in which a program finds the driver, and what must not be disturbed.
#include <filesystem>

#include "preload/clients.hpp"

namespace warmpool {
namespace {

using testing::HasSubstr;

class ReachByLoading : public testing::TestWithParam<std::string> {};

TEST_P(ReachByLoading, EveryCallIsSeenOnce) {
  for (const char* library : {"libcuda.so.1", WARMPOOL_SIM}) {
    const Outcome outcome = run({"--observe"}, {client("loader"), GetParam(), library});
    EXPECT_EQ(outcome.out, "done\n");
    EXPECT_THAT(outcome.err, has_row("device allocations", 3));
    EXPECT_THAT(outcome.err, has_row("device frees", 1));
    EXPECT_THAT(outcome.err, has_row("stream-ordered frees", 2));
  }
}

TEST_P(ReachByLoading, ProgramRunsAsWithoutThePreload) {
  // The pool would say that the driver is simulated.
  const Outcome outcome = run({"--log-level", "error"}, {client("loader"), GetParam()});
  EXPECT_EQ(outcome.status, 0);
  EXPECT_EQ(outcome.out, "done\n");
  EXPECT_EQ(outcome.err, "");
}

INSTANTIATE_TEST_SUITE_P(Preload, ReachByLoading,
                         testing::Values("runtime-11.0", "runtime-11.3", "runtime-12", "runtime-13",
                                         "default-scope"));

TEST(PreloadReach, LinkedProgramsAreSeenWithEitherDefaultStream) {
  for (const char* name : {"linked", "linked_per_thread"}) {
    const Outcome outcome = run({"--observe"}, {client(name)});
    EXPECT_EQ(outcome.out, "done\n");
    for (const char* row : {"device allocations", "pinned allocations", "device frees",
                            "pinned frees", "copies", "pageable copies"}) {
      EXPECT_THAT(outcome.err, has_row(row, 3));
    }
  }
}

TEST(PreloadReach, LibraryMayAllocateBeforeThePreloadsConstructorsRun) {
  EXPECT_EQ(run({}, {client("early_user")}).out, "plain\n");
  const Outcome outcome =
      run({"--observe"}, {"bash", "-c", R"("$0"; exit 0)", client("early_user")});
  EXPECT_THAT(outcome.err, has_row("device allocations", 1));
  EXPECT_EQ(occurrences(outcome.err, "warmpool:"), 1);
}

std::string look_up(Words names, const Words& variables = {}) {
  names.insert(names.begin(), client("look_ups"));
  return run({}, names, variables).out;
}

TEST(PreloadReach, EveryVersionAndFlagOfAKnownSignatureGivesAHook) {
  EXPECT_EQ(look_up({"cuMemAlloc:3020:0", "cuMemAlloc:13000:1", "cuMemAlloc:12000:2",
                     "cuLaunchKernel:7000:2", "cuCtxCreate:11040:0", "cuGetProcAddress:13000:0"}),
            "hook hook hook hook hook hook");
}

TEST(PreloadReach, OtherLookUpsGetTheDriversAnswer) {
  EXPECT_EQ(look_up({"cuMemAlloc:2000:0", "cuMemAlloc:3020:9", "cuEventQuery:2000:0",
                     "cuEventQuery", "cuModuleLoadFatBinary", "cuNoSuchCall"}),
            "none none driver driver none none");
}

TEST(PreloadReach, OldDriverGetsEveryCall) {
  const Words old = {"WARMPOOL_SIM_DRIVER_VERSION=11080"};
  EXPECT_EQ(look_up({"cuMemAlloc_v2", "cuGetProcAddress", "cuMemAlloc:3020:0"}, old),
            "driver driver driver");
  for (const Words& command : {Words{client("linked")}, Words{client("loader"), "runtime-11.3"}}) {
    const Outcome outcome = run({"--summary"}, command, old);
    EXPECT_EQ(outcome.out, "done\n");
    EXPECT_THAT(outcome.err, HasSubstr("nothing was intercepted"));
    EXPECT_THAT(outcome.err, HasSubstr("the CUDA runtime, which cannot use the simulated driver"));
  }
}

TEST(PreloadReach, LinkedPoolTakesItsMemoryFromTheDriverItself) {
  const Outcome outcome = run({"--observe", "--backing", "whole"}, {client("pool_user")});
  EXPECT_EQ(outcome.out, "done\n");
  EXPECT_THAT(outcome.err, HasSubstr("nothing was intercepted"));
  EXPECT_THAT(outcome.err, HasSubstr("that it links, on which only --summary reports"));
}

TEST(PreloadReach, LinkedCopyGetsThePreloadsPoolAndIsWarnedOfItsDefaults) {
  const Outcome outcome = run({}, {client("pool_user")});
  EXPECT_EQ(outcome.out, "done\n");
  EXPECT_THAT(outcome.err, HasSubstr("backing is \"whole\", not \"auto\""));
  EXPECT_EQ(occurrences(outcome.err, "libwarmpool-preload.so"), 1);
}

TEST(PreloadReach, LinkedCopyIsNotWarnedOnceTheSettingsAreGiven) {
  const Outcome outcome =
      run({"--backing", "auto", "--idle-release", "off"}, {client("pool_user")});
  EXPECT_EQ(outcome.out, "done\n");
  EXPECT_EQ(occurrences(outcome.err, "owner"), 0);
}

TEST(PreloadReach, ProgramWithoutCudaIsUntouched) {
  const Outcome outcome = run({}, {client("no_cuda"), client("libinterposer.so")});
  EXPECT_EQ(outcome.out, "done\n");
  EXPECT_EQ(outcome.err, "");
}

TEST(PreloadReach, AnotherLibrarysNextSymbolIsStillRight) {
  // By name, since LD_PRELOAD cannot hold a folder with a space.
  const std::string folders =
      std::filesystem::path(WARMPOOL_PRELOAD).parent_path().native() + ":" + client("");
  for (const std::string order :
       {"libinterposer.so:libwarmpool-preload.so", "libwarmpool-preload.so:libinterposer.so"}) {
    const Outcome outcome =
        run({}, {"env", "LD_LIBRARY_PATH=" + folders, "LD_PRELOAD=" + order, client("no_cuda")});
    EXPECT_EQ(outcome.out, "interposed\n");
  }
}

}  // namespace
}  // namespace warmpool
