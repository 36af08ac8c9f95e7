// `limit` covers every way to take device memory.
#include <atomic>
#include <thread>
#include <vector>

#include "preload/ordered_fixture.hpp"

namespace warmpool {
namespace {

class DeviceQuota : public OrderedFixture {
 protected:
  static constexpr Bytes kLimit = 256 * kMiB;
  static constexpr Bytes kMost = 160 * kMiB;      // Two of these do not fit.
  static constexpr Bytes kOfOpenPool = 2 * kMiB;  // Reporting a failure opens the pool.
  static constexpr CUDA_ARRAY3D_DESCRIPTOR kVolume{1024, 1024, 40, CU_AD_FORMAT_FLOAT, 1, 0};

  void start(const char* name = "WARMPOOL_IDLE_RELEASE", const char* value = "off") {
    boot({{"WARMPOOL_LIMIT", "25%"}, {name, value}}, {.device_bytes = 4 * kLimit});
  }

  static CUresult try_create(Bytes bytes, CUmemGenericAllocationHandle& page) {
    CUmemAllocationProp properties{};
    properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
    properties.location = {CU_MEM_LOCATION_TYPE_DEVICE, 0};
    return cuMemCreate(&page, bytes, &properties, 0);
  }

  // `kMost` bytes are held, so no call may get as many again.
  void expect_refusals() const {
    constexpr CUresult kRefused = CUDA_ERROR_OUT_OF_MEMORY;
    EXPECT_EQ(free_bytes(), kLimit - kMost);
    CUdeviceptr block = 0;
    Bytes pitch = 0;
    CUarray array = nullptr;
    CUmemGenericAllocationHandle page = 0;
    EXPECT_EQ(cuMemAlloc(&block, kMost), kRefused);
    EXPECT_EQ(cuMemAllocPitch(&block, &pitch, kMiB, 160, 4), kRefused);
    EXPECT_EQ(cuMemAllocManaged(&block, kMost, CU_MEM_ATTACH_GLOBAL), kRefused);
    EXPECT_EQ(cuMemAllocManaged(&block, kMost, CU_MEM_ATTACH_HOST), kRefused);
    EXPECT_EQ(cuMemAllocAsync(&block, kMost, CU_STREAM_LEGACY), kRefused);
    EXPECT_EQ(cuArray3DCreate(&array, &kVolume), kRefused);
    EXPECT_EQ(try_create(kMost, page), kRefused);
  }

  static void expect_all_free() { EXPECT_OK(cuMemRelease(create_unpooled(kLimit))); }

  [[nodiscard]] CUgraphExec graph_that_allocates(std::initializer_list<Bytes> sizes) const {
    CUgraph graph = nullptr;
    CUgraphExec executable = nullptr;
    std::vector<CUdeviceptr> blocks;
    EXPECT_OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    for (const Bytes bytes : sizes) blocks.push_back(allocate_async(bytes));
    for (const CUdeviceptr block : blocks) EXPECT_OK(cuMemFreeAsync(block, stream));
    EXPECT_OK(cuStreamEndCapture(stream, &graph));
    EXPECT_OK(cuGraphInstantiateWithFlags(&executable, graph, 0));
    return executable;
  }
};

TEST_F(DeviceQuota, TheLimitIsTheTotalThatTheProgramIsTold) {
  start();
  Bytes total = 0;
  EXPECT_OK(cuMemGetInfo(nullptr, &total));
  EXPECT_EQ(total, kLimit);
  EXPECT_OK(cuDeviceTotalMem(&total, 1));
  EXPECT_EQ(total, kLimit);
  allocate(total);
  EXPECT_EQ(free_bytes(), 0U);
}

TEST_F(DeviceQuota, ALimitAboveTheDeviceIsNotTold) {
  boot({{"WARMPOOL_LIMIT", "8GiB"}});
  Bytes total = 0;
  EXPECT_OK(cuDeviceTotalMem(&total, 0));
  EXPECT_EQ(total, kDeviceBytes);
  frame(200 * kMiB);
  allocate(200 * kMiB);
}

TEST_F(DeviceQuota, PooledBlocksCountAndTheirCacheGivesWay) {
  start();
  const CUdeviceptr block = allocate(kMost);
  expect_refusals();
  EXPECT_OK(cuMemFree(block));
  EXPECT_EQ(free_bytes(), kLimit);
  expect_all_free();
}

TEST_F(DeviceQuota, MappedPagesCount) {
  start("WARMPOOL_BACKING", "mapped");
  const CUmemGenericAllocationHandle page = create_unpooled(kLimit - 8 * kMiB);
  EXPECT_OK(cuMemFree(allocate(kMiB)));
  EXPECT_OK(cuMemRelease(page));
  const CUdeviceptr block = allocate(kMost);
  expect_refusals();
  EXPECT_OK(cuMemFree(block));
  expect_all_free();
}

TEST_F(DeviceQuota, CreatedMemoryCountsUntilItsHandlesAndMappingsAreGone) {
  start();
  CUmemGenericAllocationHandle page = create_unpooled(kMost);
  CUdeviceptr range = 0;
  EXPECT_OK(cuMemAddressReserve(&range, 2 * kMost, 0, 0, 0));
  EXPECT_OK(cuMemMap(range, kMost, 0, page, 0));
  EXPECT_OK(cuMemMap(range + kMost, kMost, 0, page, 0));
  EXPECT_OK(cuMemRelease(page));
  EXPECT_EQ(cuMemUnmap(range, 2 * kMiB), CUDA_ERROR_INVALID_VALUE);
  expect_refusals();
  EXPECT_OK(cuMemRetainAllocationHandle(&page, reinterpret_cast<void*>(range + kMiB)));
  EXPECT_OK(cuMemUnmap(range, 2 * kMost));
  expect_refusals();
  EXPECT_OK(cuMemRelease(page));
  expect_all_free();
}

TEST_F(DeviceQuota, ArraysCount) {
  start();
  CUarray array = nullptr;
  const CUDA_ARRAY_DESCRIPTOR plane{1024, 10240, CU_AD_FORMAT_FLOAT, 4};
  EXPECT_OK(cuArrayCreate(&array, &plane));
  expect_refusals();
  EXPECT_OK(cuArrayDestroy(array));

  CUmipmappedArray levels = nullptr;
  EXPECT_OK(cuMipmappedArrayCreate(&levels, &kVolume, 2));
  EXPECT_EQ(free_bytes(), kLimit - kMost - kMost / 8);
  EXPECT_OK(cuMipmappedArrayDestroy(levels));
  expect_all_free();
}

TEST_F(DeviceQuota, ManagedMemoryCounts) {
  start();
  for (const unsigned flags : {CU_MEM_ATTACH_GLOBAL, CU_MEM_ATTACH_HOST}) {
    CUdeviceptr block = 0;
    EXPECT_OK(cuMemAllocManaged(&block, kMost, flags));
    expect_refusals();
    EXPECT_OK(cuMemFree(block));
    EXPECT_EQ(free_bytes(), kLimit);
    expect_all_free();
  }
}

TEST_F(DeviceQuota, ManagedMemoryWithALimitOfItsOwnDoesNotCount) {
  start("WARMPOOL_MANAGED_LIMIT", "1GiB");
  CUdeviceptr block = 0;
  EXPECT_OK(cuMemAllocManaged(&block, 2 * kMost, CU_MEM_ATTACH_GLOBAL));
  EXPECT_OK(cuMemAllocManaged(&block, 2 * kMost, CU_MEM_ATTACH_HOST));
  expect_all_free();
}

TEST_F(DeviceQuota, AnExportedBlockStillCounts) {
  start();
  const CUdeviceptr block = allocate(kMost);
  CUipcMemHandle handle{};
  EXPECT_OK(cuIpcGetMemHandle(&handle, block));
  expect_refusals();
  EXPECT_OK(cuMemFree(block));
  expect_all_free();
}

TEST_F(DeviceQuota, ContextsShareItAndEachDeviceHasItsOwn) {
  start();
  EXPECT_OK(cuMemFree(allocate(kMost)));
  CUcontext second = nullptr;
  EXPECT_OK(cuCtxCreate(&second,
#if CUDA_VERSION >= 13000
                        nullptr,
#endif
                        0, 0));
  allocate(kMost);
  EXPECT_OK(cuCtxSetCurrent(context));
  expect_refusals();
  create_unpooled(kLimit, 1);
  EXPECT_OK(cuCtxDestroy(second));
  expect_all_free();
}

TEST_F(DeviceQuota, AResetEndsWhatTheDriverEnds) {
  start();
  CUarray array = nullptr;
  EXPECT_OK(cuArray3DCreate(&array, &kVolume));
  allocate(16 * kMiB);
  create_unpooled(8 * kMiB);
  allocate_async(32 * kMiB);
  EXPECT_OK(cuDevicePrimaryCtxReset(0));
  EXPECT_OK(cuDevicePrimaryCtxRetain(&context, 0));
  EXPECT_EQ(free_bytes(), kLimit - 40 * kMiB);
}

TEST_F(DeviceQuota, TheDriversPoolCountsAndIsTrimmedBeforeARefusal) {
  start();
  set_threshold(default_driver_pool(), ~cuuint64_t{0});
  for (int round = 0; round < 3; ++round) frame(kMost);
  EXPECT_EQ(sim::calls("cuMemPoolTrimTo"), 0U);
  const CUdeviceptr block = allocate_async(kMost);
  expect_refusals();
  EXPECT_OK(cuMemFreeAsync(block, stream));
  allocate(kLimit);
}

TEST_F(DeviceQuota, APoolThatCannotReuseItsFreedBlocksStaysWithinIt) {
  start();
  EXPECT_OK(cuMemFreeAsync(allocate_async(kMost), stream));
  allocate_async(kMost, new_stream());
  EXPECT_LE(device_bytes(), kLimit);
}

TEST_F(DeviceQuota, ABlockForWhichThePoolTookTooMuchIsFreedAgain) {
  start();
  create_unpooled(kLimit - 8 * kMiB);
  CUdeviceptr block = 0;
  EXPECT_EQ(cuMemAllocAsync(&block, kMiB, stream), CUDA_ERROR_OUT_OF_MEMORY);
  EXPECT_EQ(device_bytes(), kLimit - 8 * kMiB + kOfOpenPool);
}

TEST_F(DeviceQuota, ABlockThatOutlastsItsPoolStillCounts) {
  start();
  CUmemoryPool pool = new_driver_pool();
  CUdeviceptr block = 0;
  EXPECT_OK(cuMemAllocFromPoolAsync(&block, kMost, pool, stream));
  expect_refusals();
  EXPECT_OK(cuMemPoolDestroy(pool));
  expect_refusals();
  free_and_wait(block);
  expect_all_free();
}

TEST_F(DeviceQuota, AGraphIsLaunchedOnlyIfItsAllocationsFit) {
  start();
  EXPECT_EQ(cuGraphLaunch(graph_that_allocates({kMost, kMost}), stream), CUDA_ERROR_OUT_OF_MEMORY);
  EXPECT_EQ(device_bytes(), kOfOpenPool);

  CUgraphExec graph = graph_that_allocates({kMost});
  const CUdeviceptr block = allocate(kMost);
  EXPECT_EQ(cuGraphLaunch(graph, stream), CUDA_ERROR_OUT_OF_MEMORY);
  EXPECT_OK(cuMemFree(block));
  EXPECT_OK(cuGraphLaunch(graph, stream));
  EXPECT_EQ(free_bytes(), kLimit - kMost);
  expect_all_free();
}

TEST_F(DeviceQuota, AFailedCallIsNotCounted) {
  start();
  CUmemGenericAllocationHandle page = 0;
  EXPECT_EQ(try_create(kMost + 1, page), CUDA_ERROR_INVALID_VALUE);
  CUdeviceptr block = 0;
  EXPECT_EQ(cuMemAlloc(&block, ~Bytes{0}), CUDA_ERROR_OUT_OF_MEMORY);
  EXPECT_EQ(cuMemAllocAsync(&block, ~Bytes{0}, stream), CUDA_ERROR_OUT_OF_MEMORY);
  sim::fail("cuMemAllocAsync", CUDA_ERROR_UNKNOWN);
  EXPECT_EQ(cuMemAllocAsync(&block, kMost, stream), CUDA_ERROR_UNKNOWN);
  expect_all_free();
}

TEST_F(DeviceQuota, ThreadsThatRaceDoNotPassItTogether) {
  start();
  constexpr Bytes kEach = 32 * kMiB;
  // Each thread stays a while between the quota's check and the driver's answer.
  for (const char* call : {"cuMemAlloc", "cuMemCreate", "cuMemAllocAsync"})
    sim::on_call(call, [] { std::this_thread::sleep_for(std::chrono::milliseconds(2)); });
  std::atomic<Bytes> taken = 0;
  std::vector<std::thread> threads(6);
  int index = 0;
  for (std::thread& thread : threads) {
    thread = std::thread([&, way = index++ % 3] {
      EXPECT_OK(cuCtxSetCurrent(context));
      CUdeviceptr block = 0;
      CUmemGenericAllocationHandle page = 0;
      const auto take = [&] {
        if (way == 0) return cuMemAlloc(&block, kEach);
        return way == 1 ? try_create(kEach, page) : cuMemAllocAsync(&block, kEach, stream);
      };
      while (take() == CUDA_SUCCESS) taken += kEach;
    });
  }
  for (std::thread& thread : threads) thread.join();
  EXPECT_EQ(taken, kLimit);
}

}  // namespace
}  // namespace warmpool
