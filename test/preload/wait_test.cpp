// How a free waits, and whom it holds up meanwhile.
#include "pool/threads.hpp"
#include "preload/fixture.hpp"
#include "sim/calls/api.hpp"

namespace warmpool {
namespace {

using WaitingFrees = PreloadFixture;

TEST_F(WaitingFrees, AFreeWaitsWithoutTheDriversFreeUnlessACaptureIsUnderWay) {
  EXPECT_OK(cuMemFree(busy_block(kMiB, stream)));
  EXPECT_EQ(sim::calls("cuMemFree"), 0U);
  const CUdeviceptr block = busy_block(kMiB, new_stream());
  EXPECT_OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
  EXPECT_OK(cuMemFree(block));
  EXPECT_OK(end_capture());
  EXPECT_EQ(busy_block(kMiB, stream), block);
}

TEST_F(WaitingFrees, AWaitingFreeLetsAnotherContextCapture) {
  const CUdeviceptr block = allocate(kMiB);
  CUcontext other = nullptr;
  EXPECT_OK(cuCtxCreate_v2(&other, 0, 0));
  allocate(kMiB);
  CUstream captured = new_stream();
  const Stall stall(stream);
  auto freeing = start([&] {
    EXPECT_OK(cuCtxSetCurrent(context));
    EXPECT_OK(cuMemFree(block));
  });
  ASSERT_TRUE(eventually([] { return sim::blocked_threads() == 1; }));
  EXPECT_TRUE(stall.lets_through([&] {
    CUgraph graph = nullptr;
    EXPECT_OK(cuStreamBeginCapture(captured, CU_STREAM_CAPTURE_MODE_RELAXED));
    EXPECT_OK(cuStreamEndCapture(captured, &graph));
  }));
  freeing.get();
}

TEST_F(WaitingFrees, AKernelMayWaitForACaptureInAContextThatHasNeverAllocated) {
  const CUdeviceptr block = allocate(kMiB);
  const Stall stall(stream);
  auto freeing = start([&] { EXPECT_OK(cuMemFree(block)); });
  ASSERT_TRUE(eventually([] { return sim::blocked_threads() == 1; }));
  EXPECT_TRUE(stall.lets_through([&] {
    CUcontext other = nullptr;
    CUgraph graph = nullptr;
    EXPECT_OK(cuDevicePrimaryCtxRetain(&other, 1));
    EXPECT_OK(cuCtxSetCurrent(other));
    CUstream captured = new_stream();
    EXPECT_OK(cuStreamBeginCapture(captured, CU_STREAM_CAPTURE_MODE_RELAXED));
    EXPECT_OK(cuStreamEndCapture(captured, &graph));
  }));
  freeing.get();
}

TEST_F(WaitingFrees, TheDriversOwnFreeWaitsOnceAPeerCanReachTheBlocks) {
  const CUdeviceptr block = allocate(kMiB);
  CUcontext peer = nullptr;
  EXPECT_OK(cuDevicePrimaryCtxRetain(&peer, 1));
  EXPECT_OK(cuCtxSetCurrent(peer));
  EXPECT_OK(cuCtxEnablePeerAccess(context, 0));
  EXPECT_OK(cuCtxSetCurrent(context));
  EXPECT_OK(cuMemFree(block));
  EXPECT_EQ(sim::calls("cuMemFree"), 1U);
}

TEST_F(WaitingFrees, TheDriversOwnFreeWaitsOnlyWhileASecondContextLives) {
  const std::array blocks{allocate(kMiB), allocate(kMiB)};
  CUcontext other = nullptr;
  EXPECT_OK(cuCtxCreate_v2(&other, 0, 0));
  EXPECT_OK(cuCtxSetCurrent(context));
  EXPECT_OK(cuMemFree(blocks[0]));
  EXPECT_EQ(sim::calls("cuCtxSynchronize"), 0U);
  EXPECT_OK(cuCtxDestroy(other));
  EXPECT_OK(cuMemFree(blocks[1]));
  EXPECT_EQ(sim::calls("cuCtxSynchronize"), 1U);
}

TEST_F(WaitingFrees, NoKindOfFaultInAnotherContextFailsAPinnedFree) {
  CUcontext other = nullptr;
  EXPECT_OK(cuDevicePrimaryCtxRetain(&other, 1));
  // CUDA_ERROR_CONTAINED and CUDA_ERROR_TENSOR_MEMORY_LEAK, which CUDA 12.0's headers lack.
  for (const int fault : {226, 721}) {
    void* const block = allocate_pinned(kMiB);
    sim::fail("cuMemAlloc", static_cast<CUresult>(fault));
    EXPECT_OK(cuMemFreeHost(block));
  }
}

}  // namespace
}  // namespace warmpool
