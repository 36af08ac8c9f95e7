// For tests whose driver calls go through the hooks to the simulated driver. Each needs a process
// of its own, as ctest gives it, because the preload outlives a restart of the machine.
#pragma once

#include <cuda.h>
#include <gmock/gmock.h>

#include <cstddef>
#include <cstdlib>

#include "base/units.hpp"
#include "sim/control.hpp"

#define EXPECT_OK(call) EXPECT_EQ((call), CUDA_SUCCESS)

namespace warmpool {

class PreloadFixture : public testing::Test {
 protected:
  static constexpr Bytes kDeviceBytes = 256 * kMiB;

  void SetUp() override { boot({}); }

  // The settings are read at the first hooked call, so a test that has its own boots by itself.
  void boot(std::initializer_list<std::pair<const char*, const char*>> variables,
            const sim::Machine& machine = {.device_bytes = kDeviceBytes}) {
    setenv("WARMPOOL_LOG_LEVEL", "error", 1);
    // Tests count the driver's calls, and make them fail.
    setenv("WARMPOOL_PUBLISH", "off", 1);
    setenv("WARMPOOL_SNAPSHOT_ON_OOM", "off", 1);
    for (const auto& [name, value] : variables) setenv(name, value, 1);
    ASSERT_EQ(cuInit(0), CUDA_SUCCESS);
    sim::restart(machine);
    EXPECT_OK(cuDevicePrimaryCtxRetain(&context, 0));
    EXPECT_OK(cuCtxSetCurrent(context));
    EXPECT_OK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
  }

  void TearDown() override { EXPECT_THAT(sim::take_violations(), testing::IsEmpty()); }

  static CUdeviceptr allocate(Bytes bytes) {
    CUdeviceptr address = 0;
    EXPECT_OK(cuMemAlloc(&address, bytes));
    return address;
  }

  static void* allocate_pinned(Bytes bytes, unsigned flags = 0) {
    void* pointer = nullptr;
    EXPECT_OK(cuMemHostAlloc(&pointer, bytes, flags));
    return pointer;
  }

  static CUdeviceptr allocate_managed(Bytes bytes) {
    CUdeviceptr address = 0;
    EXPECT_OK(cuMemAllocManaged(&address, bytes, CU_MEM_ATTACH_GLOBAL));
    return address;
  }

  // Takes device memory by a call that the preload passes on to the driver.
  static CUmemGenericAllocationHandle create_unpooled(Bytes bytes, CUdevice device = 0) {
    CUmemAllocationProp properties{};
    properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
    properties.location = {CU_MEM_LOCATION_TYPE_DEVICE, device};
    CUmemGenericAllocationHandle page = 0;
    EXPECT_OK(cuMemCreate(&page, bytes, &properties, 0));
    return page;
  }

  static CUdeviceptr busy_block(Bytes bytes, CUstream on) {
    const CUdeviceptr block = allocate(bytes);
    sim::use(on, reinterpret_cast<void*>(block), bytes);
    return block;
  }

  static CUstream new_stream() {
    CUstream made = nullptr;
    EXPECT_OK(cuStreamCreate(&made, CU_STREAM_NON_BLOCKING));
    return made;
  }

  static Bytes free_bytes() {
    Bytes free = 0;
    Bytes total = 0;
    EXPECT_OK(cuMemGetInfo(&free, &total));
    return free;
  }

  // Beyond the page of the pool's own two small blocks.
  static Bytes held_bytes(int device = 0) {
    return left_of(sim::resources(device).device_bytes, 2 * kMiB);
  }

  static CUresult launch(CUfunction function, CUstream on) {
    return cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, on, nullptr, nullptr);
  }

  static CUfunction load_kernel() {
    CUmodule module = nullptr;
    CUfunction function = nullptr;
    EXPECT_OK(cuModuleLoadData(&module, "code"));
    EXPECT_OK(cuModuleGetFunction(&function, module, "kernel"));
    return function;
  }

  [[nodiscard]] CUresult end_capture() const {
    CUgraph graph = nullptr;
    return cuStreamEndCapture(stream, &graph);
  }

  CUcontext context = nullptr;
  CUstream stream = nullptr;
};

}  // namespace warmpool
