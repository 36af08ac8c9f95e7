#include "fixture.hpp"

namespace warmpool::sim {
namespace {

class ManagedMemory : public Simulated {
 protected:
  static CUdeviceptr new_managed(std::size_t bytes = kPage, unsigned flags = CU_MEM_ATTACH_GLOBAL) {
    CUdeviceptr block = 0;
    EXPECT_OK(cuMemAllocManaged(&block, bytes, flags));
    return block;
  }

  static void* on_host(CUdeviceptr block) { return reinterpret_cast<void*>(block); }

  // CUDA 13's headers declare only the later forms of these two calls.
  template <class... Arguments>
  static CUresult call_as_in_cuda_12(const char* name, Arguments... arguments) {
    void* call = nullptr;
    EXPECT_OK(cuGetProcAddress(name, &call, 12000, 0, nullptr));
    return reinterpret_cast<CUresult (*)(Arguments...)>(call)(arguments...);
  }

  static CUresult advise(CUdeviceptr block, CUmem_advise advice, CUdevice device) {
    return call_as_in_cuda_12("cuMemAdvise", block, kPage, advice, device);
  }

  static CUresult prefetch(CUdeviceptr block, CUdevice device, CUstream stream) {
    return call_as_in_cuda_12("cuMemPrefetchAsync", block, kPage, device, stream);
  }
};

TEST_F(ManagedMemory, ItMayExceedTheDeviceAndEndsWithAFreeOrAReset) {
  boot({.device_bytes = kPage});
  const CUdeviceptr large = new_managed(8 * kPage);
  new_managed(100);
  EXPECT_EQ(resources().managed_bytes, 8 * kPage + 100);
  EXPECT_EQ(resources().device_bytes + resources().pinned_bytes, 0U);
  EXPECT_OK(cuMemFree(large));
  EXPECT_EQ(resources().managed_bytes, 100U);
  EXPECT_OK(cuDevicePrimaryCtxReset(0));
  EXPECT_EQ(resources().managed_bytes, 0U);
}

TEST_F(ManagedMemory, UsesByEveryDeviceAndByTheHostMustBeOrdered) {
  const CUdeviceptr block = new_managed();
  touch(new_stream(), block);
  enter_device(1);
  CUstream other = new_stream();
  touch(other, block);
  EXPECT_VIOLATION("not ordered");
  host_use(on_host(block), 1);
  EXPECT_VIOLATION("not known to be finished");
  EXPECT_OK(cuMemFree(block));
  EXPECT_VIOLATION("not known to be finished");
}

TEST_F(ManagedMemory, APrefetchIsPendingWorkButNoUse) {
  const CUdeviceptr block = new_managed();
  CUstream stream = new_stream();
  EXPECT_OK(prefetch(block, 1, stream));
  EXPECT_EQ(cuStreamQuery(stream), CUDA_ERROR_NOT_READY);
  host_use(on_host(block), kPage);
}

TEST_F(ManagedMemory, WithoutConcurrentAccessNothingMayNameADevice) {
  boot({.concurrent_managed_access = false});
  const CUdeviceptr block = new_managed();
  EXPECT_EQ(prefetch(block, 0, new_stream()), CUDA_ERROR_INVALID_DEVICE);
  EXPECT_EQ(advise(block, CU_MEM_ADVISE_SET_ACCESSED_BY, 0), CUDA_ERROR_INVALID_DEVICE);
  EXPECT_OK(advise(block, CU_MEM_ADVISE_SET_PREFERRED_LOCATION, CU_DEVICE_CPU));
  EXPECT_OK(advise(block, CU_MEM_ADVISE_SET_READ_MOSTLY, 0));
}

TEST_F(ManagedMemory, WithoutConcurrentAccessOnlyTheAttachedStreamMayUseABlock) {
  boot({.concurrent_managed_access = false});
  const CUdeviceptr block = new_managed(kPage, CU_MEM_ATTACH_HOST);
  CUstream attached = new_stream();
  touch(attached, block);
  EXPECT_VIOLATION("not attached");
  EXPECT_OK(cuStreamAttachMemAsync(attached, block, 0, CU_MEM_ATTACH_SINGLE));
  EXPECT_EQ(attachment_of(on_host(block + 1)), CU_MEM_ATTACH_SINGLE);
  touch(attached, block);
  EXPECT_NO_VIOLATION();
  touch(new_stream(), block + 512);
  EXPECT_VIOLATION("not attached");
  EXPECT_OK(cuStreamDestroy(attached));
  EXPECT_EQ(attachment_of(on_host(block)), CU_MEM_ATTACH_HOST);
}

TEST_F(ManagedMemory, ADeviceMayLackIt) {
  boot({.managed_memory = false});
  int supported = 1;
  EXPECT_OK(cuDeviceGetAttribute(&supported, CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY, 0));
  EXPECT_EQ(supported, 0);
  CUdeviceptr block = 0;
  EXPECT_EQ(cuMemAllocManaged(&block, kPage, CU_MEM_ATTACH_GLOBAL), CUDA_ERROR_NOT_SUPPORTED);
}

}  // namespace
}  // namespace warmpool::sim
