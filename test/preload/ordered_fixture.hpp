// For tests of the driver's stream-ordered pools. Each boots with its own settings.
#pragma once

#include "preload/fixture.hpp"

namespace warmpool {

class OrderedFixture : public PreloadFixture {
 protected:
  void SetUp() override {}

  CUdeviceptr allocate_async(Bytes bytes, CUstream on = nullptr) const {
    CUdeviceptr block = 0;
    EXPECT_OK(cuMemAllocAsync(&block, bytes, on != nullptr ? on : stream));
    return block;
  }

  void free_and_wait(CUdeviceptr block) const {
    EXPECT_OK(cuMemFreeAsync(block, stream));
    EXPECT_OK(cuStreamSynchronize(stream));
  }

  void frame(Bytes bytes) const { free_and_wait(allocate_async(bytes)); }

  static CUmemoryPool default_driver_pool() {
    CUmemoryPool pool = nullptr;
    EXPECT_OK(cuDeviceGetDefaultMemPool(&pool, 0));
    return pool;
  }

  static CUmemoryPool new_driver_pool() {
    CUmemPoolProps properties{};
    properties.allocType = CU_MEM_ALLOCATION_TYPE_PINNED;
    properties.location = {CU_MEM_LOCATION_TYPE_DEVICE, 0};
    CUmemoryPool pool = nullptr;
    EXPECT_OK(cuMemPoolCreate(&pool, &properties));
    return pool;
  }

  static void set_threshold(CUmemoryPool pool, cuuint64_t bytes) {
    EXPECT_OK(cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &bytes));
  }

  static Bytes device_bytes(int device = 0) { return sim::resources(device).device_bytes; }
};

}  // namespace warmpool
