// The preload's settings that change what a program can see.
#include "pool/threads.hpp"
#include "preload/fixture.hpp"
#include "trace/scratch_folder.hpp"

namespace warmpool {
namespace {

class OptIn : public PreloadFixture {
 protected:
  void SetUp() override {}
};

TEST_F(OptIn, ADeferredFreeDoesNotWaitAndItsBlockServesOnceTheContextHasCaughtUp) {
  boot({{"WARMPOOL_FREE", "deferred"}});
  const CUdeviceptr device = busy_block(4 * kMiB, stream);
  void* const pinned = allocate_pinned(4 * kMiB);
  sim::use(stream, pinned, 4 * kMiB);
  const Stall stall(stream);
  EXPECT_OK(cuStreamDestroy(stream));
  EXPECT_TRUE(stall.lets_through([&] {
    EXPECT_OK(cuMemFree(device));
    EXPECT_OK(cuMemFreeHost(pinned));
    EXPECT_NE(allocate(4 * kMiB), device);
    EXPECT_NE(allocate_pinned(4 * kMiB), pinned);
  }));
  sim::finish_all();
  EXPECT_EQ(busy_block(4 * kMiB, new_stream()), device);
  EXPECT_EQ(allocate_pinned(4 * kMiB), pinned);
}

TEST_F(OptIn, ADeferredFreeBesideACaptureLeavesItWholeAndIsFencedLater) {
  boot({{"WARMPOOL_FREE", "deferred"}});
  const CUdeviceptr block = busy_block(4 * kMiB, new_stream());
  EXPECT_OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
  EXPECT_OK(cuMemFree(block));
  EXPECT_NE(allocate(4 * kMiB), block);
  EXPECT_OK(end_capture());
  EXPECT_OK(cuMemFree(allocate(512)));
  sim::finish_all();
  EXPECT_EQ(busy_block(4 * kMiB, stream), block);
}

TEST_F(OptIn, DeferredFreesCannotRunAheadWithoutBound) {
  boot({{"WARMPOOL_FREE", "deferred"}}, {});
  for (int i = 0; i < 100; ++i) {
    EXPECT_OK(cuMemFree(busy_block(8 * kMiB, stream)));
    EXPECT_LE(held_bytes(), (2 * 8 + 256) * kMiB);
  }
}

TEST_F(OptIn, ADeferredFreeWaitsOnADriverWithoutContextFences) {
  boot({{"WARMPOOL_FREE", "deferred"}}, {.driver_version = 12040});
  const CUdeviceptr block = busy_block(4 * kMiB, stream);
  EXPECT_OK(cuMemFree(block));
  EXPECT_EQ(busy_block(4 * kMiB, new_stream()), block);
}

TEST_F(OptIn, ADeferredFreeWaitsWhereAnotherDeviceMayUseThePinnedBlock) {
  boot({{"WARMPOOL_FREE", "deferred"}});
  void* const block = allocate_pinned(4 * kMiB);
  CUcontext second = nullptr;
  EXPECT_OK(cuDevicePrimaryCtxRetain(&second, 1));
  EXPECT_OK(cuCtxSetCurrent(second));
  sim::use(new_stream(), block, 4 * kMiB);
  EXPECT_OK(cuCtxSetCurrent(context));
  EXPECT_OK(cuMemFreeHost(block));
  sim::finish(stream);
  sim::host_use(allocate_pinned(4 * kMiB), 4 * kMiB);
}

TEST_F(OptIn, MappedBlocksSplitAndAnExportNamesTheSetting) {
  const ScratchFolder folder;
  boot({{"WARMPOOL_BACKING", "mapped"}, {"WARMPOOL_LOG_FILE", (folder.path() / "log").c_str()}});
  EXPECT_OK(cuMemFree(allocate(40 * kMiB)));
  const CUdeviceptr block = allocate(10 * kMiB);
  allocate(30 * kMiB);
  EXPECT_EQ(held_bytes(), 40 * kMiB);
  CUipcMemHandle handle{};
  EXPECT_EQ(cuIpcGetMemHandle(&handle, block), CUDA_ERROR_INVALID_VALUE);
  EXPECT_THAT(folder.read("log"), testing::HasSubstr("WARMPOOL_BACKING=whole"));
  CUdeviceptr begin = 0;
  Bytes bytes = 0;
  EXPECT_OK(cuMemGetAddressRange(&begin, &bytes, block + 5 * kMiB));
  EXPECT_EQ(std::pair(begin, bytes), std::pair(block, 10 * kMiB));
  EXPECT_OK(cuMemFree(block));
}

TEST_F(OptIn, ZeroClearsWhatAnEarlierOwnerLeft) {
  boot({{"WARMPOOL_ZERO", "on"}});
  for (int round = 0; round < 2; ++round) {
    const CUdeviceptr device = allocate(1000);
    auto* const pinned = static_cast<char*>(allocate_pinned(1000));
    std::vector<char> read(1000, 1);
    EXPECT_OK(cuMemcpyDtoH(read.data(), device, 1000));
    EXPECT_THAT(read, testing::Each(0));
    EXPECT_THAT(std::vector(pinned, pinned + 1000), testing::Each(0));
    EXPECT_OK(cuMemsetD8(device, 7, 1000));
    std::fill_n(pinned, 1000, 7);
    EXPECT_OK(cuMemFree(device));
    EXPECT_OK(cuMemFreeHost(pinned));
  }
}

TEST_F(OptIn, ALimitRefusesAndShowsInTheFreeBytes) {
  boot({{"WARMPOOL_LIMIT", "25%"}, {"WARMPOOL_PINNED_LIMIT", "8MiB"}});
  EXPECT_EQ(free_bytes(), 64 * kMiB);
  const CUdeviceptr block = allocate(40 * kMiB);
  EXPECT_EQ(free_bytes(), 24 * kMiB);
  CUdeviceptr more = 0;
  void* pinned = nullptr;
  EXPECT_EQ(cuMemAlloc(&more, 30 * kMiB), CUDA_ERROR_OUT_OF_MEMORY);
  EXPECT_EQ(cuMemAllocHost(&pinned, 9 * kMiB), CUDA_ERROR_OUT_OF_MEMORY);
  EXPECT_OK(cuMemFree(block));
  allocate(64 * kMiB);
}

TEST_F(OptIn, IdleMemoryGoesBackWithNoFurtherCall) {
  boot({{"WARMPOOL_IDLE_RELEASE", "5ms"}});
  EXPECT_OK(cuMemFree(allocate(20 * kMiB)));
  EXPECT_TRUE(eventually([] { return held_bytes() == 0; }));
}

TEST_F(OptIn, IdlePinnedMemoryGoesBackInFreesThatWaitAnyway) {
  boot({{"WARMPOOL_IDLE_RELEASE", "5ms"}});
  EXPECT_OK(cuMemFreeHost(allocate_pinned(20 * kMiB)));
  EXPECT_TRUE(eventually([] {
    EXPECT_OK(cuMemFree(allocate(512)));
    return sim::resources().pinned_bytes == 0;
  }));
}

TEST_F(OptIn, ADeferredFreeReportsAKernelsFault) {
  boot({{"WARMPOOL_FREE", "deferred"}});
  const CUdeviceptr block = allocate(kMiB);
  sim::fault();
  EXPECT_EQ(cuMemFree(block), CUDA_ERROR_ILLEGAL_ADDRESS);
}

}  // namespace
}  // namespace warmpool
