#include <array>
#include <stdexcept>
#include <vector>

#include "fixture.hpp"
#include "sim/machine/thread_failure.hpp"

namespace warmpool::sim {
namespace {

using Controls = Simulated;

void* look_up(const char* name, int version) {
  void* function = nullptr;
  EXPECT_OK(cuGetProcAddress(name, &function, version, 0, nullptr));
  return function;
}

TEST_F(Controls, AThreadsOwnFailureHappensOnceAndSparesTheOthers) {
  int count = 0;
  fail_on_this_thread(CUDA_ERROR_UNKNOWN, 1);
  EXPECT_OK(cuDeviceGetCount(&count));
  std::thread([&] { EXPECT_OK(cuDeviceGetCount(&count)); }).join();
  EXPECT_EQ(cuDeviceGetCount(&count), CUDA_ERROR_UNKNOWN);
  EXPECT_OK(cuDeviceGetCount(&count));
  EXPECT_TRUE(stop_failing_on_this_thread());

  fail_on_this_thread(CUDA_ERROR_UNKNOWN, 0);
  EXPECT_FALSE(stop_failing_on_this_thread());
  EXPECT_OK(cuDeviceGetCount(&count));
}

TEST_F(Controls, AHoldBlocksWhatFollowsItUntilItIsReleased) {
  CUstream held = new_stream();
  CUstream follower = new_stream();
  touch(held, new_block());
  CUevent before = recorded_on(held);
  const auto ticket = hold(held);
  order(held, follower);
  finish_all();
  EXPECT_OK(cuEventQuery(before));
  EXPECT_EQ(cuStreamQuery(follower), CUDA_ERROR_NOT_READY);
  std::thread waiter([&] { EXPECT_OK(cuStreamSynchronize(follower)); });
  await_blocked(1);
  release(ticket);
  waiter.join();
  EXPECT_EQ(blocked_threads(), 0);
  EXPECT_OK(cuStreamQuery(held));
}

TEST_F(Controls, AFaultEndsAWaitAndLastsUntilAReset) {
  CUstream stream = new_stream();
  hold(stream);
  std::thread waiter([&] { EXPECT_EQ(cuStreamSynchronize(stream), CUDA_ERROR_ILLEGAL_ADDRESS); });
  await_blocked(1);
  fault();
  waiter.join();
  EXPECT_OK(cuDevicePrimaryCtxReset(0));
  enter_device(0);
  EXPECT_OK(cuCtxSynchronize());
}

TEST_F(Controls, InjectedFailuresSkipCountAndStop) {
  CUdeviceptr block = 0;
  fail("cuMemAlloc", CUDA_ERROR_OUT_OF_MEMORY, 1, 2);
  for (CUresult result :
       {CUDA_SUCCESS, CUDA_ERROR_OUT_OF_MEMORY, CUDA_ERROR_OUT_OF_MEMORY, CUDA_SUCCESS}) {
    EXPECT_EQ(cuMemAlloc(&block, 1), result);
  }
  EXPECT_EQ(calls("cuMemAlloc"), 4U);
  const auto total = calls("*");
  fail("*", CUDA_ERROR_UNKNOWN, 0, 100);
  EXPECT_EQ(cuCtxSynchronize(), CUDA_ERROR_UNKNOWN);
  stop_failing();
  EXPECT_OK(cuCtxSynchronize());
  EXPECT_EQ(calls("*"), total + 2);
  EXPECT_THROW(calls("cuMemAlloc_v2"), std::invalid_argument);
}

TEST_F(Controls, AHookMayCallTheDriverAndRemoveItself) {
  on_call("cuCtxSynchronize", [] {
    on_call("cuCtxSynchronize", {});
    new_stream();
  });
  EXPECT_OK(cuCtxSynchronize());
  EXPECT_OK(cuCtxSynchronize());
  EXPECT_EQ(resources().streams, 1U);
}

TEST_F(Controls, ResourcesAreCountedPerDeviceAndARestartForgetsThem) {
  unsigned long long old_id = 0;
  EXPECT_OK(cuCtxGetId(nullptr, &old_id));
  recorded_on(new_stream());
  const auto page = new_page();
  map(page);
  EXPECT_OK(cuMemRelease(page));
  EXPECT_THAT(resources(0), testing::FieldsAre(kPage, kPage, 0U, 0U, 0U, 1U, 1U, 1U, 1, true));
  EXPECT_THAT(resources(1), testing::FieldsAre(0U, kPage, 0U, 0U, 0U, 0U, 0U, 0U, 0, false));

  restart();
  EXPECT_THAT(resources(0), testing::FieldsAre(0U, 0U, 0U, 0U, 0U, 0U, 0U, 0U, 0, false));
  EXPECT_EQ(calls("*"), 0U);
  unsigned long long id = 0;
  EXPECT_EQ(cuCtxGetId(nullptr, &id), CUDA_ERROR_INVALID_CONTEXT);
  EXPECT_OK(cuCtxGetId(enter_device(0), &id));
  EXPECT_GT(id, old_id);
}

TEST_F(Controls, ASmallBlockFitsBesideItsNeighbourOnAFullDevice) {
  Machine machine;
  machine.device_bytes = 2 * kPage;
  boot(machine);
  new_block(512);
  const CUdeviceptr large = new_block(kPage);
  CUdeviceptr block = 0;
  EXPECT_EQ(cuMemAlloc(&block, kPage), CUDA_ERROR_OUT_OF_MEMORY);
  EXPECT_EQ(cuMemAlloc(&block, SIZE_MAX), CUDA_ERROR_OUT_OF_MEMORY);
  EXPECT_OK(cuMemAlloc(&block, 512));
  EXPECT_OK(cuMemFree(large));
  EXPECT_EQ(new_block(kPage), large);
}

TEST_F(Controls, TheMachineLimitsReservations) {
  Machine machine;
  machine.largest_reservation = 4 * kPage;
  boot(machine);
  CUdeviceptr address = 0;
  EXPECT_EQ(cuMemAddressReserve(&address, 5 * kPage, 0, 0, 0), CUDA_ERROR_OUT_OF_MEMORY);
  new_block();
  EXPECT_OK(cuMemAddressReserve(&address, 4 * kPage, 512 * kPage, 0, 0));
  EXPECT_EQ(address % (512 * kPage), 0U);
  EXPECT_LT(address, CUdeviceptr{1} << 47);
  machine.virtual_memory = false;
  boot(machine);
  EXPECT_EQ(cuMemAddressReserve(&address, kPage, 0, 0, 0), CUDA_ERROR_NOT_SUPPORTED);
}

TEST_F(Controls, AnOldDriverOrATestCanHideACall) {
  EXPECT_NE(look_up("cuCtxRecordEvent", 12050), nullptr);
  EXPECT_NE(look_up("cuCtxCreate", 3020), look_up("cuCtxCreate", 12000));
  EXPECT_EQ(look_up("", 12000), nullptr);
  Machine machine;
  machine.driver_version = 12040;
  machine.hidden_calls = {"cuMemCreate"};
  boot(machine);
  EXPECT_EQ(look_up("cuCtxRecordEvent", 12050), nullptr);
  EXPECT_EQ(look_up("cuMemCreate", 12000), nullptr);
  EXPECT_EQ(look_up("cuMemAlloc", 12000), reinterpret_cast<void*>(&cuMemAlloc));
}

TEST_F(Controls, FillsAndCopiesMoveBytesAcrossALargeBlock) {
  const std::size_t bytes = std::size_t{64} << 30;
  const CUdeviceptr block = new_block(bytes);
  const CUdeviceptr end = block + bytes;
  const std::array<unsigned char, 2> written{8, 9};
  EXPECT_OK(cuMemsetD32(block, 0x04030201, kPage));
  EXPECT_OK(cuMemsetD8(block + kPage - 1, 7, 2));
  EXPECT_OK(cuMemcpyHtoD(block + kPage + 2, written.data(), written.size()));
  EXPECT_OK(cuMemcpyDtoD(end - 7, block + kPage - 3, 7));
  std::vector<unsigned char> read(8);
  EXPECT_OK(cuMemcpyDtoH(read.data(), end - 8, read.size()));
  EXPECT_THAT(read, testing::ElementsAre(0, 2, 3, 7, 7, 2, 8, 9));
}

}  // namespace
}  // namespace warmpool::sim
