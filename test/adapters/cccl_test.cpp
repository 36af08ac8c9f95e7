// Built against each release of CCCL and RMM, and called through that release's own type erasure.
#include "warmpool/cccl.hpp"

#if __has_include(<rmm/resource_ref.hpp>)
#include <rmm/mr/failure_callback_resource_adaptor.hpp>
#include <rmm/resource_ref.hpp>

#include "warmpool/rmm.hpp"
#endif

#include "adapters/fixture.hpp"

namespace warmpool {
namespace {

using cuda::mr::device_accessible;
using CcclResource = AdapterTest;

#if CCCL_VERSION >= 3001000
static_assert(cuda::mr::resource_with<DeviceResource, device_accessible>);
using Erased = cuda::mr::resource_ref<device_accessible>;

void* take(Erased from, CUstream on, std::size_t alignment = 256) {
  return from.allocate(cuda::stream_ref(on), kLarge, alignment);
}
void give(Erased to, CUstream on, void* block) {
  to.deallocate(cuda::stream_ref(on), block, kLarge, 256);
}
void* take(Erased from) { return from.allocate_sync(kLarge, 256); }
void give(Erased to, void* block) { to.deallocate_sync(block, kLarge, 256); }
#else
static_assert(cuda::mr::async_resource_with<DeviceResource, device_accessible>);
using Erased = cuda::mr::async_resource_ref<device_accessible>;

void* take(Erased from, CUstream on, std::size_t alignment = 256) {
  return from.allocate_async(kLarge, alignment, on);
}
void give(Erased to, CUstream on, void* block) { to.deallocate_async(block, kLarge, 256, on); }
void* take(Erased from) { return from.allocate(kLarge, 256); }
void give(Erased to, void* block) { to.deallocate(block, kLarge, 256); }
#endif
static_assert(!cuda::has_property<DeviceResource, cuda::mr::host_accessible>);

static_assert(cuda::has_property<ManagedResource, cuda::mr::host_accessible>);

void* use_and_free(Erased resource, CUstream on) {
  void* block = take(resource, on);
  sim::use(on, block, kLarge);
  give(resource, on, block);
  return block;
}

TEST_F(CcclResource, AFreeOnAStreamDoesNotWaitAndServesOnlyThatStream) {
  DeviceResource resource(*pool);
  const void* block = use_and_free(resource, stream);
  EXPECT_TRUE(is_busy(stream));
  EXPECT_EQ(use_and_free(resource, stream), block);
  EXPECT_NE(use_and_free(resource, other), block);
}

TEST_F(CcclResource, WithoutAStreamABlockIsUsableAnywhereAndItsFreeWaits) {
  DeviceResource resource(*pool);
  use_and_free(resource, stream);
  void* block = take(resource);
  sim::use(other, block, kLarge);
  give(resource, block);
  EXPECT_FALSE(is_busy(other));
}

TEST_F(CcclResource, TheManagedOneGivesBlocksThatTheHostCanUseAtOnce) {
  ManagedResource resource(*pool);
  const void* busy = use_and_free(resource, stream);
  EXPECT_TRUE(is_busy(stream));
  void* block = take(resource, stream, 1 << 20);
  EXPECT_NE(block, busy);
  EXPECT_TRUE(pool->owns_managed(block) && is_aligned(block, 1 << 20));
  sim::host_use(block, kLarge);
  give(resource, block);
  EXPECT_EQ(resource, ManagedResource(*pool));
}

TEST_F(CcclResource, KeepsLargeAlignmentsAndRefusesOddOnes) {
  DeviceResource resource(*pool);
  const Buffer<char> offset((2 << 20) + 512, stream, *pool);
  void* block = take(resource, stream, 1 << 20);
  EXPECT_TRUE(is_aligned(block, 1 << 20));
  give(resource, stream, block);
  EXPECT_THROW(take(resource, stream, 3), Error);
}

TEST_F(CcclResource, RunningOutOfMemoryThrowsBadAlloc) {
  DeviceResource resource(*pool);
  pool->set_limit(kLarge / 2);
  EXPECT_THROW(take(resource, stream), std::bad_alloc);
  EXPECT_THROW(take(resource), std::bad_alloc);
}

TEST_F(CcclResource, AFailedFreeIsLoggedAndDoesNotThrow) {
  DeviceResource resource(*pool);
  void* block = use_and_free(resource, stream);
  testing::internal::CaptureStderr();
  give(resource, stream, block);
  EXPECT_THAT(testing::internal::GetCapturedStderr(), testing::HasSubstr("freed already"));
}

TEST_F(CcclResource, StreamZeroMeansWhatItDidWhereTheResourceWasMade) {
  DeviceResource per_thread(*pool, /*zero_is_per_thread=*/true);
  void* block = take(per_thread, nullptr);
  sim::use(CU_STREAM_PER_THREAD, block, kLarge);
  give(per_thread, nullptr, block);
  std::thread([&] {
    enter_device(0);
    void* next = take(per_thread, nullptr);
    EXPECT_NE(next, block);
    give(per_thread, nullptr, next);
  }).join();
}

TEST_F(CcclResource, ResourcesOfOnePoolAreEqual) {
  DeviceResource first(*pool);
  DeviceResource second(*pool);
  DeviceResource shared;
  EXPECT_TRUE(Erased(first) == Erased(second));
  EXPECT_TRUE(Erased(first) != Erased(shared));
  EXPECT_EQ(&shared.pool(), &default_pool());
}

#if __has_include(<rmm/resource_ref.hpp>)
TEST_F(CcclResource, RmmsReferenceTakesIt) {
  DeviceResource resource(*pool);
  rmm::device_async_resource_ref reference(resource);
  EXPECT_EQ(use_and_free(reference, stream), use_and_free(resource, stream));
}

TEST_F(CcclResource, TheOneForRmmRunsOutOfMemoryAsRmmsOwnDo) {
  RmmResource resource(*pool);
  pool->set_limit(kLarge / 2);
  EXPECT_THAT([&] { take(resource, stream); },
              testing::ThrowsMessage<rmm::out_of_memory>(testing::HasSubstr("the limit is")));
  EXPECT_THROW(take(resource), rmm::out_of_memory);
}

TEST_F(CcclResource, RmmsFailureCallbackMakesRoomInThePool) {
  RmmResource resource(*pool);
  pool->set_limit(kLarge + kLarge / 2);
  void* spillable = take(resource, stream);
  const auto spill = [&](std::size_t /*bytes*/, void* /*argument*/) {
    if (spillable == nullptr) return false;
    give(resource, stream, std::exchange(spillable, nullptr));
    return true;
  };
  rmm::mr::failure_callback_resource_adaptor<> spilling(resource, spill, nullptr);
  use_and_free(spilling, stream);
  EXPECT_EQ(spillable, nullptr);
}
#endif

}  // namespace
}  // namespace warmpool
