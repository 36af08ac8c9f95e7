#include <array>
#include <vector>

#include "fixture.hpp"

namespace warmpool::conformance {
namespace {

constexpr std::size_t kBytes = std::size_t{64} << 10;
constexpr unsigned kPortableAndMapped = CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP;

class PinnedMemory : public Conformance {
 protected:
  struct Description {
    unsigned type = 99;
    CUdeviceptr start = 0;
    std::size_t bytes = 0;
    CUcontext context = nullptr;
  };

  Description describe(const void* pointer) {
    Description found;
    std::array attributes{CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
                          CU_POINTER_ATTRIBUTE_RANGE_SIZE, CU_POINTER_ATTRIBUTE_CONTEXT};
    std::array<void*, 4> data{&found.type, &found.start, &found.bytes, &found.context};
    EXPECT_OK(cu.pointer_attributes(4, attributes.data(), data.data(), address_of(pointer)));
    return found;
  }

  static CUdeviceptr address_of(const void* pointer) {
    return reinterpret_cast<CUdeviceptr>(pointer);
  }

  char* new_pinned(unsigned flags = 0) {
    void* pointer = nullptr;
    EXPECT_OK(cu.host_allocate(&pointer, kBytes, flags));
    return static_cast<char*>(pointer);
  }

  // Registers the middle third of `own`, and returns it.
  char* register_middle() {
    EXPECT_OK(cu.host_register(&own[kBytes], kBytes, kPortableAndMapped));
    return &own[kBytes];
  }

  void expect_to_wait_for_the_context(const std::function<CUresult()>& call) {
    CUstream stream = new_stream();
    rig->hold(stream);
    CUevent event = recorded_on(stream);
    auto thread = start([&] { EXPECT_OK(call()); });
    rig->let_threads_block(1);
    EXPECT_TRUE(is_running(thread));
    rig->release();
    thread.get();
    EXPECT_OK(cu.event_query(event));
  }

  std::vector<char> own = std::vector<char>(3 * kBytes);
};

TEST_F(PinnedMemory, APointerQueryTellsTheKindsApartAndGivesThePinnedRange) {
  for (const char* pinned : {new_pinned(), register_middle()}) {
    const Description found = describe(pinned + 100);
    EXPECT_EQ(found.type, CU_MEMORYTYPE_HOST);
    EXPECT_EQ(found.start, address_of(pinned));
    EXPECT_EQ(found.bytes, kBytes);
    EXPECT_EQ(found.context, context);
  }
  EXPECT_EQ(describe(&own[2 * kBytes]).type, 0U);
  EXPECT_EQ(describe(reinterpret_cast<void*>(new_block())).type, CU_MEMORYTYPE_DEVICE);
  unsigned type = 0;
  EXPECT_EQ(cu.pointer_attribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address_of(own.data())),
            CUDA_ERROR_INVALID_VALUE);
  EXPECT_OK(cu.host_unregister(&own[kBytes]));
}

TEST_F(PinnedMemory, ItsDeviceAddressIsItsHostAddressAndItKeepsItsFlags) {
  for (char* pinned : {new_pinned(), register_middle()}) {
    CUdeviceptr address = 0;
    EXPECT_OK(cu.host_device_pointer(&address, pinned + 512, 0));
    EXPECT_EQ(address, address_of(pinned + 512));
  }
  constexpr unsigned kFlags = CU_MEMHOSTALLOC_DEVICEMAP | CU_MEMHOSTALLOC_WRITECOMBINED;
  unsigned flags = 0;
  EXPECT_OK(cu.host_flags(&flags, new_pinned(kFlags) + 1));
  EXPECT_EQ(flags & kFlags, kFlags);
  EXPECT_OK(cu.host_unregister(&own[kBytes]));
}

TEST_F(PinnedMemory, RegistrationsMayTouchButNotOverlap) {
  char* middle = register_middle();
  EXPECT_EQ(cu.host_register(own.data(), kBytes + 1, 0), CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED);
  EXPECT_OK(cu.host_register(own.data(), kBytes, 0));
  EXPECT_OK(cu.host_unregister(own.data()));
  EXPECT_OK(cu.host_unregister(middle));
}

TEST_F(PinnedMemory, ACopyMayNotRunPastTheEndOfAPinnedRange) {
  const CUdeviceptr block = new_block(2 * kBytes);
  char* middle = register_middle();
  EXPECT_EQ(cu.copy_to_device_async(block, middle, 2 * kBytes, nullptr), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(cu.copy_to_host_async(middle, block, 2 * kBytes, nullptr), CUDA_ERROR_INVALID_VALUE);
  EXPECT_OK(cu.copy_to_device_async(block, middle, kBytes, nullptr));
  EXPECT_OK(cu.host_unregister(middle));
}

TEST_F(PinnedMemory, ACopyMayNotSpanTwoBlocksThatLieSideBySide) {
  const CUdeviceptr first = new_block(512);
  if (new_block(512) != first + 512) GTEST_SKIP() << "the blocks are not neighbours";
  EXPECT_EQ(cu.copy_to_device_async(first, new_pinned(), 1024, nullptr), CUDA_ERROR_INVALID_VALUE);
}

TEST_F(PinnedMemory, CopiesDoNotWaitAndTheirBytesArriveLate) {
  char* source = new_pinned();
  char* target = new_pinned();
  source[0] = 1;
  target[0] = 0;
  const CUdeviceptr block = new_block(kBytes);
  CUstream stream = new_stream();
  rig->hold(stream);
  EXPECT_TRUE(returns_while_held([&] {
    EXPECT_OK(cu.copy_to_device_async(block, source, kBytes, stream));
    EXPECT_OK(cu.copy_to_host_async(target, block, kBytes, stream));
  }));
  EXPECT_EQ(target[0], 0);
  rig->release();
  EXPECT_OK(cu.stream_synchronize(stream));
  EXPECT_EQ(target[0], 1);
}

TEST_F(PinnedMemory, APageableSourceIsReadBeforeItsCopyReturns) {
  int uses_host_page_tables = 0;
  EXPECT_OK(cu.device_attribute(
      &uses_host_page_tables, CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES, 0));
  if (uses_host_page_tables != 0) GTEST_SKIP() << "the pool does not rely on it here";
  const CUdeviceptr block = new_block(own.size());
  CUstream stream = new_stream();
  own.assign(own.size(), 1);
  rig->hold(stream);
  auto thread = start([&] {
    EXPECT_OK(cu.copy_to_device_async(block, own.data(), 4, stream));
    own[0] = 2;
    EXPECT_OK(cu.copy_to_device_async(block + 4, &own[4], own.size() - 4, stream));
    own.back() = 2;
  });
  is_running(thread);  // Either answer is allowed: the driver may wait for the stream.
  rig->release();
  thread.get();
  EXPECT_OK(cu.stream_synchronize(stream));
  EXPECT_EQ(word_at(block), 0x01010101U);
  EXPECT_EQ(word_at(block + own.size() - 4), 0x01010101U);
}

TEST_F(PinnedMemory, FreeingWaitsForTheContext) {
  char* pinned = new_pinned();
  expect_to_wait_for_the_context([&] { return cu.host_free(pinned); });
}

TEST_F(PinnedMemory, UnregisteringWaitsForTheContext) {
  char* middle = register_middle();
  expect_to_wait_for_the_context([&] { return cu.host_unregister(middle); });
}

TEST_F(PinnedMemory, PinningBreaksAGlobalCaptureUnlessTheThreadIsRelaxed) {
  CUstream stream = new_stream();
  EXPECT_OK(cu.begin_capture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  on_relaxed_thread([&] {
    char* pinned = new_pinned();
    EXPECT_EQ(describe(pinned).type, CU_MEMORYTYPE_HOST);
    EXPECT_OK(cu.host_free(pinned));
    EXPECT_OK(cu.host_unregister(register_middle()));
  });
  EXPECT_OK(end_capture(stream));

  void* pointer = nullptr;
  EXPECT_OK(cu.begin_capture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  start([&] {
    EXPECT_EQ(cu.host_allocate(&pointer, kBytes, 0), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  }).get();
  EXPECT_EQ(end_capture(stream), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
}

TEST_F(PinnedMemory, ACopyOfRowsTakesAnyPitchAndLeavesTheGaps) {
  char* const pinned = new_pinned();
  for (char index = 0; index < 7; ++index) pinned[int{index}] = index;
  const CUdeviceptr block = new_block();
  CUstream stream = new_stream();
  EXPECT_OK(cu.fill(block, 0xffffffff, 2, stream));
  CUDA_MEMCPY2D copy{};
  copy.srcMemoryType = CU_MEMORYTYPE_HOST;
  copy.srcHost = pinned + 1;
  copy.srcPitch = copy.WidthInBytes = 3;
  copy.dstMemoryType = CU_MEMORYTYPE_DEVICE;
  copy.dstDevice = block;
  copy.dstPitch = 5;
  copy.Height = 2;
  EXPECT_OK(cu.copy_rows_async(&copy, stream));
  EXPECT_OK(cu.stream_synchronize(stream));
  EXPECT_EQ(word_at(block), 0xff030201);
  EXPECT_EQ(word_at(block + 4), 0x060504ffU);
  copy.dstPitch = 2;
  EXPECT_EQ(cu.copy_rows_async(&copy, stream), CUDA_ERROR_INVALID_VALUE);
}

TEST_F(PinnedMemory, AResetFreesAllocationsAndEndsRegistrations) {
  const char* pinned = new_pinned(CU_MEMHOSTALLOC_PORTABLE);
  char* middle = register_middle();
  rig.reset();
  EXPECT_OK(cu.primary_reset(0));
  EXPECT_OK(cu.primary_retain(&context, 0));
  EXPECT_OK(cu.primary_release(0));
  EXPECT_EQ(describe(pinned).type, 0U);
  EXPECT_EQ(describe(middle).type, 0U);
  rig = make_rig();
  middle[0] = 1;
  EXPECT_OK(cu.host_unregister(register_middle()));
}

}  // namespace
}  // namespace warmpool::conformance
