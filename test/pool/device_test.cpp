// Several devices and contexts, resets and faults, and what the caller's thread is left with.
#include "pool/fixture.hpp"
#include "pool/threads.hpp"

namespace warmpool {
namespace {

class Devices : public BackingTest {
 protected:
  static CUstream stream_of_device(CUdevice device) {
    CUcontext before = driver_context();
    enter_device(device);
    CUstream made = new_stream();
    EXPECT_OK(cuCtxSetCurrent(before));
    return made;
  }

  static CUcontext driver_context() {
    CUcontext context = nullptr;
    EXPECT_OK(cuCtxGetCurrent(&context));
    return context;
  }

  static CUstreamCaptureMode exchange_mode(CUstreamCaptureMode mode) {
    EXPECT_OK(cuThreadExchangeStreamCaptureMode(&mode));
    return mode;
  }
};
ON_BOTH_BACKINGS(Devices);

TEST_P(Devices, APoolCreatesNoContextButItsOwnAndReleasesThat) {
  sim::restart();
  EXPECT_OK(cuCtxSetCurrent(nullptr));
  {
    Pool second(1, settings);
    second.deallocate(second.allocate(kMiB));
    second.deallocate(second.allocate(kMiB, nullptr), nullptr);
    second.trim();
    EXPECT_TRUE(sim::resources(1).context_active);
    EXPECT_FALSE(sim::resources(0).context_active);
  }
  EXPECT_EQ(sim::resources(1).context_retains, 0);
}

TEST_P(Devices, APoolStaysWithTheDeviceThatWasCurrentWhenItWasMade) {
  enter_device(1);
  Pool second(settings);
  enter_device(0);
  EXPECT_NE(second.allocate(16 * kMiB), nullptr);
  EXPECT_EQ(second.device(), 1);
  EXPECT_EQ(sim::resources(0).device_bytes, 0U);
}

TEST_P(Devices, ADeviceThatDoesNotExistIsNamed) {
  EXPECT_REFUSED(Pool(2, settings).allocate(512), "no device 2: CUDA sees 2");
  EXPECT_REFUSED(Pool(-1, settings), "no device -1");
}

TEST_P(Devices, AFreeWhileAnotherDeviceIsCurrentWaitsForTheBlocksOwn) {
  void* plain = busy_block(16 * kMiB, stream);
  void* ordered = busy_block(16 * kMiB, stream);
  enter_device(1);
  pool().deallocate(plain);
  EXPECT_EQ(busy_block(16 * kMiB, other), plain);
  sim::use(stream, ordered, 16 * kMiB);
  pool().deallocate(ordered, stream);
  EXPECT_NE(busy_block(16 * kMiB, other), ordered);
  EXPECT_EQ(sim::resources(1).device_bytes, 0U);
}

TEST_P(Devices, ARecordedUseOnAnotherDevicesStreamOutlastsAWaitForOurs) {
  CUstream remote = stream_of_device(1);
  for (const bool ordered : {true, false}) {
    void* block = pool().allocate(16 * kMiB);
    pool().record_use(block, remote);
    const Stall stall(remote);
    ordered ? pool().deallocate(block, stream) : pool().deallocate(block);
    EXPECT_OK(cuStreamSynchronize(stream));
    EXPECT_EQ(pool().try_allocate(16 * kMiB, stream), nullptr);
    stall.release();
    sim::finish_all();
    EXPECT_EQ(pool().try_allocate(16 * kMiB, stream), block);
  }
}

TEST_P(Devices, AFreeOnAnotherDevicesStreamWaitsForThatStream) {
  CUstream remote = stream_of_device(1);
  void* block = pool().allocate(16 * kMiB);
  const Stall stall(remote);
  pool().deallocate(block, remote);
  sim::finish_all();
  EXPECT_EQ(pool().try_allocate(16 * kMiB, stream), nullptr);
  stall.release();
  EXPECT_EQ(pool().try_allocate(16 * kMiB, stream), block);
}

// A fence would make our context wait for that stream, so here a capture is in the fence's way.
TEST_P(Devices, AWaitForOurDeviceDoesNotFinishAFreeOnAnotherDevicesStream) {
  CUstream remote = stream_of_device(1);
  void* block = pool().allocate(16 * kMiB);
  const Stall stall(remote);
  sim::fail("cuEventRecord", CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
  pool().deallocate(block, remote);
  pool().trim();
  EXPECT_GT(pool().stats().context_waits, 0U);
  EXPECT_EQ(pool().stats().waiting_bytes, 16 * kMiB);
  stall.release();
  pool().deallocate(pool().allocate(512), remote);  // Its fence covers both frees.
  sim::finish_all();
  EXPECT_EQ(pool().try_allocate(16 * kMiB, stream), block);
}

TEST_P(Devices, AFreeOnAnotherDevicesStreamIsFencedEvenWhileThePoolWaits) {
  CUstream remote = stream_of_device(1);
  void* block = pool().allocate(16 * kMiB, remote);
  const Stall stall(remote);
  std::future<void> freeing;
  {
    const WaitGate::Closed waiting(WaitGate::of_device(0));
    freeing = start([&] { pool().deallocate(block, remote); });
    EXPECT_TRUE(eventually([&] { return !pool().owns(block) && pool().stats().streams > 0; }));
    use_and_free(512, stream);  // It needs the locks that the other thread must not be holding.
  }
  freeing.get();
  EXPECT_NE(pool().allocate(16 * kMiB, remote), block);
  EXPECT_OK(cuStreamDestroy(remote));
  stall.release();
  sim::finish_all();
  EXPECT_EQ(pool().try_allocate(16 * kMiB, stream), block);
}

TEST_P(Devices, ABufferOfAnEndedThreadOnAnotherDeviceReturnsAfterAWaitForThatDevice) {
  Buffer<char> buffer;
  pool().enable_peer_access(1);
  on_another_thread([&] {
    enter_device(1);
    buffer = Buffer<char>(16 * kMiB, CU_STREAM_PER_THREAD, pool());
    sim::use(CU_STREAM_PER_THREAD, buffer.data(), buffer.size());
  });
  const void* block = buffer.data();
  buffer = {};
  for (int i = 0; i < 100; ++i) use_and_free(512, new_stream());  // Unused streams are retired.
  void* next = pool().allocate(16 * kMiB);
  EXPECT_NE(next, block);
  pool().deallocate(next);
  pool().trim();
  EXPECT_EQ(pool().stats().reserved_bytes, 0U);
  EXPECT_NO_VIOLATION();
  EXPECT_OK(cuDevicePrimaryCtxReset(1));
}

TEST_P(Devices, ABufferFromBeforeAResetTouchesNeitherItsStreamNorANewBlock) {
  {
    const Buffer<char> unnoticed(512, stream, pool());
    EXPECT_OK(cuDevicePrimaryCtxReset(0));
  }
  reset_device();
  Buffer<char> buffer(512, nullptr, pool());
  reset_device();
  buffer = Buffer<char>(512, nullptr, pool());
  EXPECT_TRUE(pool().owns(buffer.data()));
}

TEST_P(Devices, PeerAccessCoversBlocksFromBeforeAndAfterIt) {
  CUstream remote = stream_of_device(1);
  void* before = pool().allocate(16 * kMiB);
  sim::use(remote, before, 16 * kMiB);
  if (!is_mapped()) {
    EXPECT_VIOLATION("no access");
  }
  pool().enable_peer_access(1);
  pool().enable_peer_access(1);
  sim::use(remote, before, 16 * kMiB);
  for (const Bytes bytes : kSizes) sim::use(remote, pool().allocate(bytes), bytes);
  EXPECT_OK(cuStreamSynchronize(remote));
}

TEST_P(Devices, PeerAccessSurvivesPageMovesAndAReset) {
  settings.limit = 64 * kMiB;
  CUstream remote = stream_of_device(1);
  pool().enable_peer_access(1);
  reset_device();
  std::array<void*, 4> blocks{};
  for (void*& block : blocks) block = pool().allocate(16 * kMiB);
  pool().deallocate(blocks[0]);
  pool().deallocate(blocks[2]);
  sim::use(remote, pool().allocate(32 * kMiB), 32 * kMiB);
  EXPECT_OK(cuStreamSynchronize(remote));
  EXPECT_NO_VIOLATION();
}

TEST_P(Devices, APeerThatIsMissingOrOutOfReachIsNamed) {
  boot({.peer_access = false});
  EXPECT_REFUSED(pool().enable_peer_access(1), "device 1 cannot reach");
  EXPECT_REFUSED(pool().enable_peer_access(2), "no device 2");
  pool().enable_peer_access(0);
  EXPECT_FALSE(sim::resources(1).context_active);
}

TEST_P(Devices, APlainFreeAlsoWaitsForTheCallersOwnContextOnTheDevice) {
  void* block = pool().allocate(16 * kMiB);
  CUcontext primary = driver_context();
  CUcontext own = nullptr;
#if CUDA_VERSION >= 13000
  ASSERT_EQ(cuCtxCreate(&own, nullptr, 0, 0), CUDA_SUCCESS);
#else
  ASSERT_EQ(cuCtxCreate(&own, 0, 0), CUDA_SUCCESS);
#endif
  sim::use(new_stream(), block, 16 * kMiB);
  pool().deallocate(block);
  EXPECT_EQ(busy_block(16 * kMiB, stream), block);
  EXPECT_OK(cuCtxDestroy(own));
  EXPECT_OK(cuCtxSetCurrent(primary));
}

TEST_P(Devices, TheCallersContextAndCaptureModeAreLeftAsTheyWere) {
  const std::array<CUcontext, 3> contexts = {nullptr, enter_device(1), enter_device(0)};
  for (CUcontext context : contexts) {
    EXPECT_OK(cuCtxSetCurrent(context));
    exchange_mode(CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
    void* block = busy_block(16 * kMiB, stream);
    pool().record_use(block, other);
    pool().deallocate(block, pool().attach(stream));
    pool().deallocate(pool().allocate(512));
    pool().deallocate(pool().allocate(512, nullptr), nullptr);
    EXPECT_EQ(pool().allocate(100 * kGiB, std::nothrow), nullptr);
    sim::finish_all();
    pool().trim();
    destroy_pool();
    EXPECT_EQ(driver_context(), context);
    EXPECT_EQ(exchange_mode(CU_STREAM_CAPTURE_MODE_GLOBAL), CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
  }
}

TEST_P(Devices, AResetGivesTheOldMemoryBackAndNothingStaleIsUsed) {
  for (int phase = 0; phase < 12; ++phase) {
    // With no stream first: then only the context's id can reveal the reset.
    void* first = pool().allocate(16 * kMiB);
    EXPECT_EQ(pool().stats().reserved_bytes, 16 * kMiB);
    EXPECT_LE(sim::resources().device_bytes, 18 * kMiB);
    sim::use(stream, first, 16 * kMiB);
    for (const Bytes bytes : kSizes) use_and_free(bytes, nullptr);
    earn_lease(stream);
    busy_block(64 * kMiB, other);
    pool().deallocate(first);
    reset_device();
  }
  EXPECT_EQ(pool().stats().live_blocks, 0U);
}

TEST_P(Devices, TheLegacyStreamsCacheDoesNotSurviveAReset) {
  earn_lease(nullptr);
  reset_device();
  busy_block(512, nullptr);
  EXPECT_EQ(pool().stats().allocations, 1U);
}

TEST_P(Devices, ABlockFromBeforeAResetIsNamedAsSuch) {
  void* block = busy_block(kMiB, stream);
  reset_device();
  EXPECT_FALSE(pool().owns(block));
  EXPECT_REFUSED(pool().deallocate(block, stream), "before a device reset");
  EXPECT_REFUSED(pool().deallocate(block), "before a device reset");
}

TEST_P(Devices, APoolDestroyedAfterAnUnnoticedResetTouchesNothingStale) {
  use_and_free(16 * kMiB, stream);
  reset_device();
  destroy_pool();
  EXPECT_EQ(sim::resources().device_bytes, 0U);
}

TEST_P(Devices, AResetEndsAttachments) {
  const Attachment attached = pool().attach(stream);
  use_and_free(512, attached);
  reset_device();
  use_and_free(512, stream);
  EXPECT_REFUSED(pool().allocate(512, attached), "a device reset");
}

TEST_P(Devices, AfterAKernelFaultCallsReportItAndAResetCuresIt) {
  settings.limit = 64 * kMiB;
  void* block = busy_block(16 * kMiB, stream);
  use_and_free(48 * kMiB, other);
  sim::fault();
  EXPECT_REFUSED(pool().allocate(48 * kMiB, stream), "kernel faulted");
  EXPECT_REFUSED(pool().allocate(48 * kMiB), "kernel faulted");
  EXPECT_REFUSED(pool().deallocate(block), "kernel faulted");
  EXPECT_REFUSED(pool().deallocate(block, stream), "kernel faulted");
  EXPECT_REFUSED(pool().trim(), "kernel faulted");
  reset_device();
  EXPECT_NE(busy_block(64 * kMiB, stream), nullptr);
}

TEST_P(Devices, AKernelFaultEndsAWaitForMemory) {
  settings.limit = 64 * kMiB;
  use_and_free(64 * kMiB, other);
  sim::on_call("cuEventQuery", [polls = 0]() mutable {
    if (++polls == 50) sim::fault();
  });
  EXPECT_REFUSED(pool().allocate(64 * kMiB, stream), "kernel faulted");
  destroy_pool();
  reset_device();
}

}  // namespace
}  // namespace warmpool
