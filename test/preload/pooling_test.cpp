// What the preload does by default.
#include <unistd.h>

#include <random>

#include "pool/threads.hpp"
#include "preload/fixture.hpp"

namespace warmpool {
namespace {

using Pooling = PreloadFixture;

CUdeviceptr number_of(void* pointer) { return number(address_of(pointer)); }

TEST_F(Pooling, AFreedBlockServesAgainOnAnyStream) {
  CUstream other = new_stream();
  const CUdeviceptr first = busy_block(10 * kMiB, stream);
  EXPECT_OK(cuMemFree(first));
  for (int i = 0; i < 20; ++i) {
    EXPECT_EQ(busy_block(10 * kMiB - 5, i % 2 == 0 ? other : stream), first);
    EXPECT_EQ(held_bytes(), 10 * kMiB);
    EXPECT_OK(cuMemFree(first));
    EXPECT_EQ(held_bytes(), 10 * kMiB);
  }
}

TEST_F(Pooling, APinnedBlocksNextOwnerCannotReachACopyInFlight) {
  for (int i = 0; i < 20; ++i) {
    void* const block = allocate_pinned(kMiB);
    sim::host_use(block, kMiB);
    sim::use(stream, block, kMiB);
    EXPECT_OK(cuMemFreeHost(block));
  }
  EXPECT_EQ(sim::calls("cuMemHostRegister"), 1U);
}

TEST_F(Pooling, PinnedBlocksKeepTheirFlagsAndLargeOnesBeginAPage) {
  for (unsigned flags = 0; flags < 8; ++flags) {
    allocate_pinned(100, flags);
    for (const Bytes bytes : {4096UL, 4097UL, 40'000UL, kMiB + 1}) {
      void* const block = allocate_pinned(bytes, flags);
      unsigned read = 0;
      EXPECT_OK(cuMemHostGetFlags(&read, block));
      EXPECT_EQ(read, flags | CU_MEMHOSTALLOC_DEVICEMAP);
      EXPECT_EQ(number_of(block) % 4096, 0U);
    }
  }
  void* block = nullptr;
  EXPECT_EQ(cuMemHostAlloc(&block, 1, 64), CUDA_ERROR_INVALID_VALUE);
}

TEST_F(Pooling, BadFreesFailAsTheyDoWithoutItAndHarmNothing) {
  const CUdeviceptr device = allocate(4 * kMiB);
  void* const pinned = allocate_pinned(4 * kMiB);
  EXPECT_EQ(cuMemFree(device + 512), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(cuMemFree(number_of(pinned)), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(cuMemFreeHost(reinterpret_cast<void*>(device)), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(cuMemHostUnregister(pinned), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(cuMemHostRegister(pinned, kMiB, 0), CUDA_ERROR_INVALID_VALUE);
  EXPECT_OK(cuMemFree(device));
  EXPECT_OK(cuMemFreeHost(pinned));
  EXPECT_EQ(cuMemFree(device), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(cuMemFreeAsync(device, stream), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(cuMemFreeHost(pinned), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(busy_block(4 * kMiB, stream), device);
  sim::use(stream, allocate_pinned(4 * kMiB), 4 * kMiB);
}

TEST_F(Pooling, AFreeOnAStreamDoesNotWaitAndItsBlockServesOnlyOnceFinished) {
  for (int round = 0; round < 50; ++round) {
    const CUdeviceptr block = busy_block(4096, stream);
    const Stall stall(stream);
    CUdeviceptr next = 0;
    EXPECT_TRUE(stall.lets_through([&] {
      EXPECT_OK(cuMemFreeAsync(block, stream));
      next = allocate(4096);
    }));
    EXPECT_NE(next, block);
    sim::finish(stream);
    EXPECT_EQ(allocate(4096), block);
  }
}

TEST_F(Pooling, CachedBytesCountAsFreeAndCanAllBeAllocated) {
  EXPECT_OK(cuMemFree(allocate(512)));
  const Bytes before = free_bytes();
  EXPECT_OK(cuMemFree(allocate(40 * kMiB)));
  EXPECT_EQ(held_bytes(), 40 * kMiB);
  EXPECT_EQ(free_bytes(), before);
  allocate(round_down(before, 2 * kMiB));
}

TEST_F(Pooling, TheCacheGivesWayToAModuleALaunchAndAPage) {
  const auto fill_with_cache = [] {
    const CUdeviceptr cached = allocate(40 * kMiB);
    const auto rest = create_unpooled(kDeviceBytes - sim::resources().device_bytes);
    EXPECT_OK(cuMemFree(cached));
    EXPECT_EQ(sim::resources().device_bytes, kDeviceBytes);
    return rest;
  };
  auto rest = fill_with_cache();
  CUfunction kernel = load_kernel();
  EXPECT_OK(cuMemRelease(rest));
  rest = fill_with_cache();
  EXPECT_OK(launch(kernel, stream));
  EXPECT_OK(cuMemRelease(rest));
  fill_with_cache();
  create_unpooled(30 * kMiB);
}

TEST_F(Pooling, ALargerCachedBlockDoesNotTakeMemoryThatTheProgramCountsOn) {
  EXPECT_OK(cuMemFree(allocate(62 * kMiB)));
  const Bytes free = free_bytes();
  allocate(56 * kMiB);
  allocate(round_down(free - 56 * kMiB, 2 * kMiB));
}

TEST_F(Pooling, TheCacheGivesWayWithoutWaitingForAKernel) {
  EXPECT_OK(cuMemFree(allocate(60 * kMiB)));
  EXPECT_OK(cuMemFree(allocate(2 * kMiB)));
  const Stall stall(stream);
  EXPECT_TRUE(stall.lets_through([&] {
    allocate(kDeviceBytes - 40 * kMiB);
    create_unpooled(38 * kMiB);
  }));
}

TEST_F(Pooling, AnotherDevicesCacheGivesWayToo) {
  CUcontext second = nullptr;
  EXPECT_OK(cuDevicePrimaryCtxRetain(&second, 1));
  EXPECT_OK(cuCtxSetCurrent(second));
  EXPECT_OK(cuMemFree(allocate(60 * kMiB)));
  EXPECT_OK(cuCtxSetCurrent(context));
  create_unpooled(kDeviceBytes - 20 * kMiB, 1);
}

TEST_F(Pooling, ACallIsRetriedThoughAnotherThreadEmptiedTheCacheFirst) {
  sim::fail("cuMemCreate", CUDA_ERROR_OUT_OF_MEMORY);
  create_unpooled(2 * kMiB);
}

TEST_F(Pooling, ARangeIsTheBlockAsItWasAskedFor) {
  EXPECT_OK(cuMemFree(allocate(10 * kMiB)));
  const CUdeviceptr block = allocate(9 * kMiB + 1);
  CUdeviceptr begin = 0;
  Bytes bytes = 0;
  EXPECT_OK(cuMemGetAddressRange(&begin, &bytes, block + kMiB));
  EXPECT_EQ(begin, block);
  EXPECT_EQ(bytes, 9 * kMiB + 1);
}

TEST_F(Pooling, AnExportedBlockIsReallyFreed) {
  for (const bool on_stream : {false, true}) {
    const CUdeviceptr block = busy_block(8 * kMiB, stream);
    CUipcMemHandle handle{};
    EXPECT_OK(cuIpcGetMemHandle(&handle, block));
    EXPECT_OK(cuIpcGetMemHandle(&handle, block));
    EXPECT_OK(on_stream ? cuMemFreeAsync(block, stream) : cuMemFree(block));
    EXPECT_OK(cuStreamSynchronize(stream));
    EXPECT_EQ(held_bytes(), 0U);
  }
}

TEST_F(Pooling, AfterAKernelsFaultCallsFailWithItsError) {
  const CUdeviceptr block = allocate(kMiB);
  void* const pinned = allocate_pinned(kMiB);
  EXPECT_OK(cuMemFree(allocate(kMiB)));
  sim::fault();
  const CUresult error = cuStreamSynchronize(stream);
  CUdeviceptr next = 0;
  EXPECT_EQ(cuMemAlloc(&next, kMiB), error);
  unsigned flags = 0;
  EXPECT_EQ(cuMemHostGetFlags(&flags, pinned), error);
  EXPECT_EQ(cuMemHostUnregister(pinned), error);
  EXPECT_EQ(cuMemFree(block + 512), error);
  EXPECT_EQ(cuMemFree(number_of(pinned)), error);
  EXPECT_EQ(cuMemFree(block), error);
  EXPECT_NE(error, CUDA_SUCCESS);
}

class PoolingDeathTest : public PreloadFixture {
 protected:
  void SetUp() override {}
};

TEST_F(PoolingDeathTest, FreesFromLateDestructorsSucceedAndStillWait) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  static CUdeviceptr device = 0;
  static void* pinned = nullptr;
  const auto run = [&] {
    static_cast<void>(std::atexit([] {
      const bool freed = cuMemFreeHost(pinned) == CUDA_SUCCESS;
      sim::host_use(pinned, kMiB);
      _exit(freed && cuMemFree(device) == CUDA_SUCCESS && sim::take_violations().empty() ? 7 : 1);
    }));
    boot({});  // The pool's own handler comes later, so it runs first.
    device = busy_block(kMiB, stream);
    sim::use(stream, pinned = allocate_pinned(kMiB), kMiB);
    std::exit(0);
  };
  EXPECT_EXIT(run(), testing::ExitedWithCode(7), "");
}

class PoolingRandom : public PreloadFixture, public testing::WithParamInterface<int> {
 protected:
  void SetUp() override {
    boot({{"WARMPOOL_FREE", GetParam() % 2 == 0 ? "wait" : "deferred"},
          {"WARMPOOL_BACKING", GetParam() < 2 ? "whole" : "mapped"},
          {"WARMPOOL_IDLE_RELEASE", "2ms"}},
         {.device_bytes = kDeviceBytes, .host_register = false});
  }

  static void work(unsigned seed) {
    std::mt19937 random(seed);
    CUstream own = new_stream();
    std::array<CUdeviceptr, 4> device{};
    std::array<void*, 4> pinned{};
    for (int step = 0; step < 500; ++step) {
      const Bytes bytes = 1 + random() % (Bytes{256} << random() % 16);
      const std::size_t slot = random() % 4;
      if (random() % 3 == 0) {
        if (pinned.at(slot) != nullptr) {
          EXPECT_OK(cuMemFreeHost(pinned.at(slot)));
        }
        sim::host_use(pinned.at(slot) = allocate_pinned(bytes), bytes);
        sim::use(own, pinned.at(slot), bytes);
      } else {
        EXPECT_OK(random() % 2 == 0 || device.at(slot) == 0 ? cuMemFree(device.at(slot))
                                                            : cuMemFreeAsync(device.at(slot), own));
        device.at(slot) = busy_block(bytes, own);
      }
      if (random() % 8 == 0) sim::finish(own);
    }
  }
};
INSTANTIATE_TEST_SUITE_P(, PoolingRandom, testing::Range(0, 4));

TEST_P(PoolingRandom, ThreadsNeverGetABlockThatIsInUseAndBreakNoCapture) {
  CUfunction kernel = load_kernel();
  EXPECT_OK(launch(kernel, stream));
  std::vector<std::future<void>> threads;
  for (unsigned i = 0; i < 3; ++i)
    threads.push_back(start([i] { work(static_cast<unsigned>(GetParam()) * 10 + i); }));
  while (!is_done(threads.back())) {
    EXPECT_OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
    EXPECT_OK(launch(kernel, stream));
    EXPECT_OK(end_capture());
    EXPECT_OK(cuDevicePrimaryCtxRetain(&context, 0));
    EXPECT_OK(cuDevicePrimaryCtxRelease(0));
    std::this_thread::sleep_for(std::chrono::microseconds(200));
  }
}

}  // namespace
}  // namespace warmpool
