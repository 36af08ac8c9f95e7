// What the hooks ask of the service, and what they make of its answers.
#include <array>
#include <chrono>
#include <thread>
#include <utility>

#include "preload/captures.hpp"
#include "preload/fake_service.hpp"
#include "preload/fixture.hpp"
#include "sim/calls/api.hpp"

namespace warmpool::preload {
namespace {

using testing::ElementsAre;

class Hooks : public PreloadFixture {
 protected:
  void SetUp() override {
    fake() = {};
    PreloadFixture::SetUp();
  }

  // The service's block lies inside a larger one of the driver's.
  static CUdeviceptr give_service_a_block() {
    const CUdeviceptr begin = allocate(kMiB) + 4096;
    fake().block = {begin, 1000};
    return begin;
  }

  static void fill_device_with_cache() {
    std::size_t free_bytes = 0;
    EXPECT_OK(cuMemGetInfo(&free_bytes, nullptr));
    fake().make_room = [cache = allocate(free_bytes)] { return cuMemFree(cache) == CUDA_SUCCESS; };
  }
};

TEST_F(Hooks, ServedCallsDoNotReachTheDriver) {
  const CUdeviceptr block = give_service_a_block();
  const auto calls = sim::calls("*");
  void* pinned = nullptr;
  unsigned flags = 0;
  EXPECT_EQ(allocate(1000), block);
  EXPECT_OK(cuMemFree(block));
  EXPECT_OK(cuMemHostAlloc(&pinned, 1000, CU_MEMHOSTALLOC_PORTABLE));
  EXPECT_OK(cuMemHostGetFlags(&flags, pinned));
  EXPECT_OK(cuMemFreeHost(pinned));
  EXPECT_EQ(flags, unsigned{CU_MEMHOSTALLOC_PORTABLE});
  EXPECT_EQ(fake().frees, 2);
  // The question about the flags asks whether a kernel has faulted.
  EXPECT_EQ(sim::calls("cuStreamIsCapturing"), 1U);
  EXPECT_EQ(sim::calls("*"), calls + 1);
}

TEST_F(Hooks, StreamZeroBecomesTheCallersDefaultStream) {
  const CUdeviceptr block = give_service_a_block();
  EXPECT_OK(cuMemFreeAsync(block, nullptr));
  EXPECT_EQ(fake().free_stream, CU_STREAM_LEGACY);
  EXPECT_OK(cuMemFreeAsync_ptsz(block, nullptr));
  EXPECT_EQ(fake().free_stream, CU_STREAM_PER_THREAD);

  int word = 0;
  EXPECT_OK(cuMemcpyDtoH_v2_ptds(&word, block, sizeof word));
  ASSERT_EQ(fake().copies.size(), 1U);
  EXPECT_EQ(fake().copies[0].stream, CU_STREAM_PER_THREAD);
  EXPECT_EQ(fake().copies[0].direction, service::Copy::Direction::to_host);
  EXPECT_FALSE(fake().copies[0].async);
}

TEST_F(Hooks, RangeQueriesGiveTheRequestedBlock) {
  const CUdeviceptr block = give_service_a_block();
  CUdeviceptr begin = 0;
  std::size_t bytes = 0;
  const auto expect_block = [&] {
    EXPECT_EQ(std::exchange(begin, 0), block);
    EXPECT_EQ(std::exchange(bytes, 0), 1000U);
  };
  EXPECT_OK(cuMemGetAddressRange(&begin, &bytes, block + 10));
  expect_block();
  std::array attributes = {CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, CU_POINTER_ATTRIBUTE_RANGE_SIZE};
  std::array<void*, 2> data = {&begin, &bytes};
  EXPECT_OK(cuPointerGetAttributes(2, attributes.data(), data.data(), block + 10));
  expect_block();
  EXPECT_OK(cuPointerGetAttribute(&begin, attributes[0], block + 10));
  EXPECT_OK(cuPointerGetAttribute(&bytes, attributes[1], block + 10));
  expect_block();
}

TEST_F(Hooks, CachedBytesCountAsFree) {
  allocate(10 * kMiB);
  fake().cached_bytes = 4 * kMiB;
  std::size_t free_bytes = 0;
  std::size_t total_bytes = 0;
  EXPECT_OK(cuMemGetInfo(&free_bytes, &total_bytes));
  EXPECT_EQ(total_bytes - free_bytes, 6 * kMiB);
}

TEST_F(Hooks, ServiceCanRefuseAnExport) {
  CUipcMemHandle handle{};
  fake().export_answer = CUDA_ERROR_NOT_SUPPORTED;
  EXPECT_EQ(cuIpcGetMemHandle(&handle, allocate(kMiB)), CUDA_ERROR_NOT_SUPPORTED);
}

TEST_F(Hooks, CallsThatRunOutOfMemoryAreRetriedOnceThereIsRoom) {
  fill_device_with_cache();
  CUfunction kernel = load_kernel();
  fill_device_with_cache();
  EXPECT_OK(launch(kernel, stream));
  fill_device_with_cache();
  create_unpooled(10 * kMiB);
  EXPECT_EQ(sim::calls("cuLaunchKernel"), 2U);
}

TEST_F(Hooks, MappingAPageIsRetriedToo) {
  CUmemAllocationProp properties{};
  properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  CUmemGenericAllocationHandle page = 0;
  CUdeviceptr address = 0;
  EXPECT_OK(cuMemCreate(&page, 2 * kMiB, &properties, 0));
  EXPECT_OK(cuMemAddressReserve(&address, 2 * kMiB, 0, 0, 0));
  sim::fail("cuMemMap", CUDA_ERROR_OUT_OF_MEMORY);
  EXPECT_OK(cuMemMap(address, 2 * kMiB, 0, page, 0));
}

TEST_F(Hooks, RetriesEndThoughRoomKeepsBeingMade) {
  fake().make_room = [] { return true; };
  CUdeviceptr address = 0;
  EXPECT_EQ(cuMemAlloc(&address, 2 * kDeviceBytes), CUDA_ERROR_OUT_OF_MEMORY);
}

TEST_F(Hooks, ServiceHearsOfEveryEndOfAContext) {
  CUcontext other = nullptr;
  EXPECT_OK(cuCtxCreate_v2(&other, 0, 0));
  EXPECT_OK(cuCtxDestroy(other));
  EXPECT_OK(cuDevicePrimaryCtxReset(0));
  EXPECT_NE(cuDevicePrimaryCtxRelease_v2(99), CUDA_SUCCESS);
  EXPECT_THAT(fake().context_events,
              ElementsAre("created", "other ended", "primary ended", "primary lives"));
}

TEST_F(Hooks, CapturesForbidExactlyWhatTheDriverForbids) {
  const auto check = [&](CUstreamCaptureMode own_mode) {
    EXPECT_OK(cuCtxSetCurrent(context));
    EXPECT_OK(cuThreadExchangeStreamCaptureMode(&own_mode));
    const bool forbidden = captures::forbid_unsafe_calls();
    EXPECT_EQ(forbidden, captures::provoke_refusal().has_value());
    EXPECT_OK(cuThreadExchangeStreamCaptureMode(&own_mode));
  };
  constexpr std::array kModes = {CU_STREAM_CAPTURE_MODE_GLOBAL, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL,
                                 CU_STREAM_CAPTURE_MODE_RELAXED};
  for (const CUstreamCaptureMode mode : kModes) {
    for (const CUstreamCaptureMode own_mode : kModes) {
      EXPECT_OK(cuStreamBeginCapture(stream, mode));
      std::thread(check, own_mode).join();
      check(own_mode);
      static_cast<void>(end_capture());
      EXPECT_FALSE(captures::any());
    }
  }
}

TEST_F(Hooks, ForbiddenCallsFailWithoutTouchingThePool) {
  const CUdeviceptr block = give_service_a_block();
  CUdeviceptr address = 0;
  EXPECT_OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  EXPECT_EQ(cuMemFree(block), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  EXPECT_EQ(cuMemAlloc(&address, 1), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  EXPECT_NE(cuMemFreeAsync(block, stream), CUDA_SUCCESS);
  EXPECT_EQ(end_capture(), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  EXPECT_EQ(fake().frees, 0);
  EXPECT_EQ(sim::calls("cuMemFree"), 0U);
}

TEST_F(Hooks, FailedBeginOrEndLeavesTheCaptureAsItWas) {
  EXPECT_OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  EXPECT_NE(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED), CUDA_SUCCESS);
  EXPECT_NE(cuStreamEndCapture(stream, nullptr), CUDA_SUCCESS);
  EXPECT_TRUE(captures::forbid_unsafe_calls());
  EXPECT_OK(end_capture());
  EXPECT_FALSE(captures::any());
}

TEST_F(Hooks, CaptureEndsWithItsStreamOrItsContext) {
  EXPECT_OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
  EXPECT_OK(cuStreamDestroy(stream));
  EXPECT_FALSE(captures::any());

  EXPECT_OK(cuStreamBeginCapture_v2_ptsz(nullptr, CU_STREAM_CAPTURE_MODE_RELAXED));
  EXPECT_OK(cuDevicePrimaryCtxRetain(&context, 0));
  EXPECT_OK(cuDevicePrimaryCtxRelease_v2(0));
  EXPECT_TRUE(captures::any());
  EXPECT_OK(cuDevicePrimaryCtxReset_v2(0));
  EXPECT_FALSE(captures::any());
}

TEST_F(Hooks, NoCaptureBeginsDuringAnExclusion) {
  std::optional<captures::Exclusion> exclusion(std::in_place);
  EXPECT_TRUE(static_cast<bool>(*exclusion));
  std::thread other(
      [&] { EXPECT_OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED)); });
  while (!captures::any()) std::this_thread::yield();
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  EXPECT_EQ(sim::calls("cuStreamBeginCapture"), 0U);
  exclusion.reset();
  other.join();
  EXPECT_FALSE(static_cast<bool>(captures::Exclusion()));
  EXPECT_OK(end_capture());
}

}  // namespace
}  // namespace warmpool::preload
