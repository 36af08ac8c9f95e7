#include <unistd.h>

#include <array>

#include "fixture.hpp"

namespace warmpool::conformance {
namespace {

constexpr std::size_t kManagedBytes = std::size_t{2} << 20;
constexpr std::size_t kHalf = kManagedBytes / 2;
constexpr auto kReadMostly = CU_MEM_RANGE_ATTRIBUTE_READ_MOSTLY;
constexpr auto kPreferred = CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION;
constexpr auto kAccessedBy = CU_MEM_RANGE_ATTRIBUTE_ACCESSED_BY;
constexpr auto kLastPrefetch = CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION;

class ManagedMemory : public Conformance {
 protected:
  void SetUp() override {
    Conformance::SetUp();
    if (!rig) return;
    int concurrent = 0;
    EXPECT_OK(cu.device_attribute(&concurrent, CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS, 0));
    if (concurrent == 0) GTEST_SKIP() << "no concurrent access to managed memory";
    stream = new_stream();
    block = new_managed(kManagedBytes);
  }

  CUdeviceptr new_managed(std::size_t bytes) {
    CUdeviceptr address = 0;
    EXPECT_OK(cu.managed_allocate(&address, bytes, CU_MEM_ATTACH_GLOBAL));
    return address;
  }

  int value_of(CUmem_range_attribute attribute, CUdeviceptr address, std::size_t bytes) {
    int value = 99;
    EXPECT_OK(cu.range_attribute(&value, sizeof value, attribute, address, bytes));
    return value;
  }

  CUstream stream = nullptr;
  CUdeviceptr block = 0;
};

TEST_F(ManagedMemory, TheHostAndTheDeviceSeeEachOthersWrites) {
  auto* words = reinterpret_cast<unsigned*>(block);
  words[0] = 5;
  EXPECT_EQ(word_at(block), 5U);
  EXPECT_OK(cu.fill(block, 7, 2, stream));
  EXPECT_OK(cu.stream_synchronize(stream));
  EXPECT_EQ(words[1], 7U);
}

TEST_F(ManagedMemory, APointerQueryCallsItManagedDeviceMemory) {
  unsigned managed = 0;
  unsigned type = 0;
  EXPECT_OK(cu.pointer_attribute(&managed, CU_POINTER_ATTRIBUTE_IS_MANAGED, block + 100));
  EXPECT_OK(cu.pointer_attribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, block + 100));
  EXPECT_EQ(managed, 1U);
  EXPECT_EQ(type, CU_MEMORYTYPE_DEVICE);
  EXPECT_OK(cu.pointer_attribute(&managed, CU_POINTER_ATTRIBUTE_IS_MANAGED, new_block()));
  EXPECT_EQ(managed, 0U);
  CUdeviceptr begin = 0;
  std::size_t bytes = 0;
  EXPECT_OK(cu.address_range(&begin, &bytes, block + 100));
  EXPECT_EQ(begin, block);
  EXPECT_EQ(bytes, kManagedBytes);
}

TEST_F(ManagedMemory, ItsFreeWaitsForTheContextAndCannotBeQueued) {
  EXPECT_EQ(cu.free_async(block, stream), CUDA_ERROR_NOT_SUPPORTED);
  rig->hold(stream);
  auto thread = start([&] { EXPECT_OK(cu.free(block)); });
  rig->let_threads_block(1);
  EXPECT_TRUE(is_running(thread));
  rig->release();
}

TEST_F(ManagedMemory, ARangeShowsOnlyTheAdviceThatAllOfItHas) {
  EXPECT_OK(cu.advise(block, kHalf, CU_MEM_ADVISE_SET_READ_MOSTLY, 0));
  EXPECT_OK(cu.advise(block, kHalf, CU_MEM_ADVISE_SET_PREFERRED_LOCATION, CU_DEVICE_CPU));
  EXPECT_OK(cu.advise(block, kHalf, CU_MEM_ADVISE_SET_ACCESSED_BY, 0));
  EXPECT_EQ(value_of(kReadMostly, block, kHalf), 1);
  EXPECT_EQ(value_of(kPreferred, block, kHalf), CU_DEVICE_CPU);
  EXPECT_EQ(value_of(kAccessedBy, block, kHalf), 0);
  EXPECT_EQ(value_of(kReadMostly, block, kManagedBytes), 0);
  EXPECT_EQ(value_of(kPreferred, block, kManagedBytes), CU_DEVICE_INVALID);
  EXPECT_EQ(value_of(kAccessedBy, block, kManagedBytes), CU_DEVICE_INVALID);
}

TEST_F(ManagedMemory, UnsettingOverALargerRangeClearsAdvice) {
  for (const auto advice : {CU_MEM_ADVISE_SET_READ_MOSTLY, CU_MEM_ADVISE_SET_PREFERRED_LOCATION,
                            CU_MEM_ADVISE_SET_ACCESSED_BY}) {
    EXPECT_OK(cu.advise(block, kHalf, advice, 0));
  }
  for (const auto advice : {CU_MEM_ADVISE_UNSET_READ_MOSTLY, CU_MEM_ADVISE_UNSET_PREFERRED_LOCATION,
                            CU_MEM_ADVISE_UNSET_ACCESSED_BY}) {
    EXPECT_OK(cu.advise(block, kManagedBytes, advice, 0));
  }
  EXPECT_EQ(value_of(kReadMostly, block, kHalf), 0);
  EXPECT_EQ(value_of(kPreferred, block, kHalf), CU_DEVICE_INVALID);
  EXPECT_EQ(value_of(kAccessedBy, block, kHalf), CU_DEVICE_INVALID);
}

TEST_F(ManagedMemory, AdviceCoversWholeHostPagesWhichSmallBlocksShare) {
  const auto page = static_cast<std::size_t>(getpagesize());
  EXPECT_OK(cu.advise(block + 100, 1, CU_MEM_ADVISE_SET_READ_MOSTLY, 0));
  EXPECT_EQ(value_of(kReadMostly, block, page), 1);
  EXPECT_EQ(value_of(kReadMostly, block + page, page), 0);
  const CUdeviceptr first = new_managed(256);
  const CUdeviceptr second = new_managed(256);
  ASSERT_EQ(first / page, second / page);
  EXPECT_OK(cu.advise(first, 256, CU_MEM_ADVISE_SET_READ_MOSTLY, 0));
  EXPECT_EQ(value_of(kReadMostly, second, 256), 1);
}

TEST_F(ManagedMemory, APrefetchSetsTheLastPrefetchLocation) {
  EXPECT_EQ(value_of(kLastPrefetch, block, kHalf), CU_DEVICE_INVALID);
  for (const CUdevice device : {0, CU_DEVICE_CPU}) {
    EXPECT_OK(cu.prefetch(block, kHalf, device, stream));
    EXPECT_OK(cu.stream_synchronize(stream));
    EXPECT_EQ(value_of(kLastPrefetch, block, kHalf), device);
  }
}

TEST_F(ManagedMemory, OnlyAWholeBlockCanBeAttached) {
  EXPECT_EQ(cu.attach(stream, block, kHalf, CU_MEM_ATTACH_SINGLE), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(cu.attach(stream, block + kHalf, 0, CU_MEM_ATTACH_SINGLE), CUDA_ERROR_INVALID_VALUE);
  EXPECT_OK(cu.attach(stream, block, 0, CU_MEM_ATTACH_SINGLE));
  EXPECT_OK(cu.attach(stream, block, kManagedBytes, CU_MEM_ATTACH_GLOBAL));
}

TEST_F(ManagedMemory, AdviceBreaksAGlobalCaptureButAQueryDoesNot) {
  std::array attributes{kReadMostly, kPreferred};
  std::array values{99, 99};
  std::array<void*, 2> data{values.data(), &values[1]};
  std::array sizes{sizeof(int), sizeof(int)};
  EXPECT_OK(cu.begin_capture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  EXPECT_OK(cu.range_attributes(data.data(), sizes.data(), attributes.data(), 2, block, kHalf));
  EXPECT_OK(end_capture(stream));
  EXPECT_EQ(values, (std::array{0, CU_DEVICE_INVALID}));
  EXPECT_OK(cu.begin_capture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  EXPECT_EQ(cu.advise(block, kHalf, CU_MEM_ADVISE_SET_READ_MOSTLY, 0),
            CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  EXPECT_EQ(end_capture(stream), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
}

TEST_F(ManagedMemory, AdviceAndAllocationInRelaxedModeSpareACapture) {
  const auto calls = [&] {
    EXPECT_OK(cu.advise(new_managed(kManagedBytes), kHalf, CU_MEM_ADVISE_SET_READ_MOSTLY, 0));
  };
  EXPECT_OK(cu.begin_capture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  on_relaxed_thread(calls);
  CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
  EXPECT_OK(cu.exchange_mode(&mode));
  calls();
  EXPECT_OK(cu.exchange_mode(&mode));
  EXPECT_OK(end_capture(stream));
}

}  // namespace
}  // namespace warmpool::conformance
