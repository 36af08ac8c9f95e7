// The default pool of cudaMallocAsync keeps its memory between waits.
#include "pool/threads.hpp"
#include "preload/ordered_fixture.hpp"

namespace warmpool {
namespace {

class DriverPool : public OrderedFixture {
 protected:
  static constexpr Bytes kLargeDevice = 16 * kGiB;
  static constexpr Bytes kDriverStep = 32 * kMiB;

  void start(const char* idle_release = "off", Bytes bytes = kLargeDevice) {
    boot({{"WARMPOOL_IDLE_RELEASE", idle_release}}, {.device_bytes = bytes});
  }

  static cuuint64_t threshold() {
    cuuint64_t bytes = 1;
    EXPECT_OK(
        cuMemPoolGetAttribute(default_driver_pool(), CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &bytes));
    return bytes;
  }
};

TEST_F(DriverPool, AFrameLoopKeepsItsMemoryAndSeldomAsksTheDriver) {
  start();
  for (int round = 0; round < 100; ++round) {
    frame(10 * kMiB);
    ASSERT_EQ(device_bytes(), kDriverStep);
  }
  EXPECT_EQ(sim::calls("cuMemPoolSetAttribute"), 1U);
  EXPECT_LT(sim::calls("cuMemPoolGetAttribute"), 40U);
}

TEST_F(DriverPool, TheProgramReadsTheThresholdThatItWouldHave) {
  start();
  frame(kMiB);
  EXPECT_EQ(threshold(), 0U);
  set_threshold(default_driver_pool(), 5 * kGiB);
  frame(kGiB);
  EXPECT_EQ(threshold(), 5 * kGiB);
  EXPECT_EQ(device_bytes(), kGiB);
}

TEST_F(DriverPool, AThresholdOfZeroIsObeyed) {
  start();
  frame(kMiB);
  set_threshold(default_driver_pool(), 0);
  for (int round = 0; round < 3; ++round) {
    frame(100 * kMiB);
    EXPECT_EQ(device_bytes(), 0U);
  }
}

TEST_F(DriverPool, AThresholdSetBeforeTheFirstAllocationIsObeyed) {
  start();
  set_threshold(default_driver_pool(), 0);
  frame(kMiB);
  EXPECT_EQ(device_bytes(), 0U);
}

TEST_F(DriverPool, AProgramsOwnPoolIsLeftAlone) {
  start();
  CUdeviceptr block = 0;
  EXPECT_OK(cuMemAllocFromPoolAsync(&block, kMiB, new_driver_pool(), stream));
  free_and_wait(block);
  EXPECT_EQ(device_bytes(), 0U);
  EXPECT_EQ(sim::calls("cuMemPoolSetAttribute"), 0U);
}

TEST_F(DriverPool, ThePoolIsThatOfTheStreamsDevice) {
  start();
  CUcontext other = nullptr;
  EXPECT_OK(cuDevicePrimaryCtxRetain(&other, 1));
  EXPECT_OK(cuCtxSetCurrent(other));
  frame(kMiB);
  EXPECT_EQ(device_bytes(0), kDriverStep);
}

TEST_F(DriverPool, MuchMemoryIsKeptOnlyOnceItIsAskedForAgain) {
  start();
  frame(4 * kGiB);
  EXPECT_LE(device_bytes(), 256 * kMiB);
  frame(4 * kGiB);
  EXPECT_EQ(device_bytes(), 4 * kGiB);
}

TEST_F(DriverPool, ALargeLiveBlockNeitherUsesUpTheAllowanceNorStaysAfterItsFree) {
  start();
  const CUdeviceptr weights = allocate_async(4 * kGiB);
  frame(10 * kMiB);
  EXPECT_EQ(device_bytes(), 4 * kGiB + kDriverStep);
  free_and_wait(weights);
  EXPECT_LE(device_bytes(), 256 * kMiB);
}

TEST_F(DriverPool, KeptMemoryCountsAsFree) {
  start();
  frame(100 * kMiB);
  EXPECT_EQ(free_bytes(), kLargeDevice);
  EXPECT_EQ(device_bytes(), 128 * kMiB);
  allocate_async(kMiB);
  EXPECT_EQ(free_bytes(), kLargeDevice - kDriverStep);
}

TEST_F(DriverPool, KeptMemoryGoesBackWhenAnotherCallRunsOut) {
  start("off", kDeviceBytes);
  frame(200 * kMiB);
  EXPECT_OK(cuMemRelease(create_unpooled(kDeviceBytes)));
  EXPECT_OK(cuMemFreeAsync(allocate_async(200 * kMiB), stream));
  allocate(free_bytes() - 8 * kMiB);
}

TEST_F(DriverPool, IdleMemoryGoesBackWithNoFurtherCall) {
  start("20ms");
  frame(10 * kMiB);
  EXPECT_TRUE(eventually([] { return device_bytes() == 0; }));
}

TEST_F(DriverPool, WhatABusyPoolNoLongerNeedsGoesBack) {
  start("200ms");
  for (int round = 0; round < 3; ++round) frame(4 * kGiB);
  EXPECT_TRUE(eventually([&] {
    frame(kMiB);
    return device_bytes() < kGiB;
  }));
}

TEST_F(DriverPool, MakingRoomBreaksNoCapture) {
  start("off", kDeviceBytes);
  frame(200 * kMiB);
  EXPECT_OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  create_unpooled(kDeviceBytes);
  EXPECT_OK(end_capture());
}

TEST_F(DriverPool, AResetGivesTheMemoryBackAndTheNextLoopIsServed) {
  start();
  frame(10 * kMiB);
  EXPECT_OK(cuDevicePrimaryCtxReset(0));
  EXPECT_EQ(device_bytes(), 0U);
  EXPECT_OK(cuDevicePrimaryCtxRetain(&context, 0));
  stream = new_stream();
  frame(10 * kMiB);
  EXPECT_EQ(device_bytes(), kDriverStep);
}

TEST_F(DriverPool, TheIdleThreadMakesNoCallWhileAContextEnds) {
  start("4ms");
  CUcontext other = nullptr;
  EXPECT_OK(cuDevicePrimaryCtxRetain(&other, 1));
  frame(10 * kMiB);
  sim::on_call("cuDevicePrimaryCtxReset", [] {
    const std::uint64_t before = sim::calls("cuMemPoolGetAttribute");
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
    EXPECT_EQ(sim::calls("cuMemPoolGetAttribute"), before);
  });
  EXPECT_OK(cuDevicePrimaryCtxReset(1));
}

}  // namespace
}  // namespace warmpool
