// The preload's pools end with the program's contexts, and keep none alive.
#include "pool/threads.hpp"
#include "preload/fixture.hpp"
#include "sim/calls/api.hpp"

namespace warmpool {
namespace {

class Contexts : public PreloadFixture, public testing::WithParamInterface<const char*> {
 protected:
  void SetUp() override {
    boot({{"WARMPOOL_BACKING", GetParam()},
          {"WARMPOOL_IDLE_RELEASE", "1ms"},
          {"WARMPOOL_ZERO", "1"}});
  }

  static CUcontext create(CUdevice device) {
    CUcontext made = nullptr;
    EXPECT_OK(cuCtxCreate_v2(&made, 0, device));
    return made;
  }

  // Leaves blocks of both kinds live and cached.
  static void run_a_phase() {
    CUstream own = new_stream();
    for (const bool keep : {false, true, false}) {
      const CUdeviceptr device = busy_block(4 * kMiB, own);
      void* const pinned = allocate_pinned(4 * kMiB);
      sim::use(own, pinned, 4 * kMiB);
      if (keep) continue;
      EXPECT_OK(cuMemFree(device));
      EXPECT_OK(cuMemFreeHost(pinned));
    }
    EXPECT_EQ(sim::resources().pinned_bytes, 8 * kMiB);
  }

  static void expect_nothing_held() {
    EXPECT_EQ(sim::resources().device_bytes, 0U);
    EXPECT_EQ(sim::resources().pinned_bytes, 0U);
  }
};
INSTANTIATE_TEST_SUITE_P(, Contexts, testing::Values("whole", "mapped"),
                         [](const auto& each) { return each.param; });

TEST_P(Contexts, AResetGivesAllBackAndOldPointersAreUnknown) {
  for (int phase = 0; phase < 3; ++phase) {
    run_a_phase();
    const CUdeviceptr old = allocate(kMiB);
    EXPECT_OK(cuDevicePrimaryCtxReset(0));
    expect_nothing_held();
    EXPECT_OK(cuDevicePrimaryCtxRetain(&context, 0));
    EXPECT_EQ(cuMemFree(old), CUDA_ERROR_INVALID_VALUE);
    EXPECT_THAT(sim::take_violations(), testing::ElementsAre(testing::HasSubstr("never existed")));
  }
}

TEST_P(Contexts, OnlyTheProgramsLastReleaseEndsThePrimaryOne) {
  EXPECT_OK(cuDevicePrimaryCtxRetain(&context, 0));
  const CUdeviceptr block = allocate(kMiB);
  run_a_phase();
  EXPECT_OK(cuDevicePrimaryCtxRelease(0));
  EXPECT_OK(cuMemFree(block));
  EXPECT_OK(cuDevicePrimaryCtxRelease(0));
  EXPECT_FALSE(sim::resources().context_active);
  expect_nothing_held();
  EXPECT_OK(cuDevicePrimaryCtxRetain(&context, 0));
  run_a_phase();
}

TEST_P(Contexts, CreatedOnesArePooledAndEndWithoutThePrimaryOne) {
  EXPECT_OK(cuDevicePrimaryCtxRelease(0));
  for (int i = 0; i < 10; ++i) {
    CUcontext made = create(0);
    run_a_phase();
    EXPECT_FALSE(sim::resources().context_active);
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
    EXPECT_OK(i % 2 == 0 ? cuCtxDestroy(made) : cuCtxDetach(made));
    expect_nothing_held();
  }
}

TEST_P(Contexts, AFailedDestroyLeavesThePool) {
  const CUdeviceptr block = allocate(kMiB);
  EXPECT_NE(cuCtxDestroy(context), CUDA_SUCCESS);
  CUcontext made = create(0);
  const CUdeviceptr theirs = allocate(kMiB);
  sim::fail("cuCtxDestroy", CUDA_ERROR_UNKNOWN);
  EXPECT_NE(cuCtxDestroy(made), CUDA_SUCCESS);
  EXPECT_OK(cuMemFree(theirs));
  EXPECT_OK(cuMemFree(block));
}

TEST_P(Contexts, APinnedFreeWaitsForEveryOne) {
  void* const block = allocate_pinned(kMiB, CU_MEMHOSTALLOC_PORTABLE);
  create(1);
  sim::use(new_stream(), block, kMiB);
  EXPECT_OK(cuCtxSetCurrent(context));
  EXPECT_OK(cuMemFreeHost(block));
  sim::host_use(allocate_pinned(kMiB), kMiB);
}

TEST_P(Contexts, APeerReachesBlocksFromBeforeAndAfterItsAccess) {
  const CUdeviceptr early = allocate(20 * kMiB);
  CUcontext peer = nullptr;
  EXPECT_OK(cuDevicePrimaryCtxRetain(&peer, 1));
  EXPECT_OK(cuCtxSetCurrent(peer));
  EXPECT_OK(cuCtxEnablePeerAccess(context, 0));
  CUstream remote = new_stream();
  sim::use(remote, reinterpret_cast<void*>(early), 20 * kMiB);
  EXPECT_OK(cuCtxSetCurrent(context));
  busy_block(20 * kMiB, remote);
  EXPECT_EQ(sim::resources(1).context_retains, 1);
}

// As when another thread retains it right after the hook has seen it inactive.
TEST_P(Contexts, AReleaseThatOnlySeemsToBeTheLastLosesNoBlock) {
  EXPECT_OK(cuDevicePrimaryCtxRetain(&context, 0));
  void* const pinned = allocate_pinned(kMiB);
  sim::fail("cuDevicePrimaryCtxGetState", CUDA_ERROR_UNKNOWN);
  EXPECT_OK(cuDevicePrimaryCtxRelease(0));
  EXPECT_OK(cuMemFreeHost(pinned));
}

TEST_P(Contexts, ThreadsThatRetainAndReleaseThePrimaryOneKeepTheirBlocks) {
  EXPECT_OK(cuDevicePrimaryCtxRelease(0));
  const auto churn = [] {
    for (int round = 0; round < 150 && !HasFailure(); ++round) {
      CUcontext own = nullptr;
      EXPECT_OK(cuDevicePrimaryCtxRetain(&own, 0));
      EXPECT_OK(cuCtxSetCurrent(own));
      const CUdeviceptr device = allocate(4096);
      auto* const pinned = static_cast<volatile char*>(allocate_pinned(4096));
      std::this_thread::yield();
      *pinned = 1;
      EXPECT_OK(cuMemFreeHost(const_cast<char*>(pinned)));
      EXPECT_OK(cuMemFree(device));
      EXPECT_OK(cuDevicePrimaryCtxRelease(0));
    }
  };
  const std::array threads{std::jthread(churn), std::jthread(churn), std::jthread(churn)};
}

TEST_P(Contexts, AnotherOnesFaultOrFullDeviceFailsNoPinnedFree) {
  void* const first = allocate_pinned(kMiB);
  void* const second = allocate_pinned(kMiB);
  CUcontext made = create(1);
  create_unpooled(kDeviceBytes, 1);
  sim::use(new_stream(), first, kMiB);
  EXPECT_OK(cuCtxSetCurrent(context));
  EXPECT_OK(cuMemFreeHost(first));
  sim::host_use(first, kMiB);
  EXPECT_OK(cuCtxSetCurrent(made));
  sim::fault();
  EXPECT_OK(cuCtxSetCurrent(context));
  EXPECT_OK(cuMemFreeHost(second));
}

TEST_P(Contexts, OnesThatComeAndGoDoNotDisturbAnotherThreadsCalls) {
  std::atomic<bool> done = false;
  const std::future<void> asking = start([&] {
    while (!done) {
      EXPECT_GT(free_bytes(), 0U);
      CUdeviceptr managed = 0;
      EXPECT_OK(cuMemAllocManaged(&managed, 512, CU_MEM_ATTACH_GLOBAL));
      EXPECT_OK(cuMemFree(managed));
      EXPECT_OK(cuMemFreeHost(allocate_pinned(512)));
    }
  });
  for (int i = 0; i < 30; ++i) {
    CUcontext made = create(0);
    EXPECT_OK(cuMemFree(allocate(kMiB)));
    EXPECT_OK(cuCtxDestroy(made));
  }
  done = true;
}

}  // namespace
}  // namespace warmpool
