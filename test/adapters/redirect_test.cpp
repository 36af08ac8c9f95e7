#include <array>
#include <cstdlib>
#include <memory>
#include <type_traits>

#include "adapters/fixture.hpp"
// Last, as users must include it.
#include "warmpool/redirect.h"

extern "C" cudaError_t allocate_from_c(void** block, size_t bytes);
extern "C" cudaError_t free_on_stream_zero_from_c(void* block);
extern "C" cudaError_t attach_to_stream_zero_from_c(void** block, size_t bytes);

#define EXPECT_FAILS_WITH(call, error) \
  EXPECT_EQ(call, error);              \
  EXPECT_EQ(cudaGetLastError(), error)

namespace warmpool {
namespace {

// With `whole`, CUDA would accept a block of the pool's, and really free it.
class Redirect : public AdapterTest {
 protected:
  Redirect() { setenv("WARMPOOL_BACKING", "whole", 1); }
  void TearDown() override {
    EXPECT_EQ(cudaGetLastError(), cudaSuccess);
    AdapterTest::TearDown();
  }
};

TEST_F(Redirect, TypedAndUntypedCallsUseThePool) {
  float* typed = nullptr;
  void* untyped = nullptr;
  EXPECT_EQ(cudaMalloc(&typed, kLarge), cudaSuccess);
  EXPECT_EQ(::cudaMalloc(&untyped, kLarge), cudaSuccess);
  EXPECT_TRUE(default_pool().owns(typed) && default_pool().owns(untyped));
  sim::use(stream, typed, kLarge);
  EXPECT_EQ(cudaFree(typed), cudaSuccess);
  EXPECT_FALSE(is_busy(stream));
  std::unique_ptr<void, decltype(&cudaFree)>(untyped, cudaFree).reset();
  EXPECT_EQ(default_pool().stats().live_blocks, 0U);
}

TEST_F(Redirect, EveryFormOfAPinnedAllocationUsesThePool) {
  std::array<int*, 3> typed{};
  std::array<void*, 3> untyped{};
  EXPECT_EQ(cudaHostAlloc(&typed[0], 512, cudaHostAllocMapped), cudaSuccess);
  EXPECT_EQ(cudaMallocHost(&typed[1], 512), cudaSuccess);
  EXPECT_EQ(cudaMallocHost(&typed[2], 512, cudaHostAllocWriteCombined), cudaSuccess);
  EXPECT_EQ(cudaHostAlloc(&untyped[0], 512, cudaHostAllocPortable), cudaSuccess);
  EXPECT_EQ(cudaMallocHost(&untyped[1], 512), cudaSuccess);
  EXPECT_EQ(cudaMallocHost(&untyped[2], 512, cudaHostAllocMapped), cudaSuccess);
  EXPECT_EQ(default_pool().pinned_stats().live_blocks, 6U);
  for (void* block : typed) EXPECT_EQ(cudaFreeHost(block), cudaSuccess);
  for (void* block : untyped) EXPECT_EQ(cudaFreeHost(block), cudaSuccess);
  EXPECT_EQ(default_pool().pinned_stats().live_blocks, 0U);
}

TEST_F(Redirect, PitchedAllocationsUseThePool) {
  float* plane = nullptr;
  std::size_t pitch = 0;
  ASSERT_EQ(cudaMallocPitch(&plane, &pitch, 1000, 30), cudaSuccess);
  EXPECT_EQ(pitch, 1024U);
  cudaPitchedPtr volume{};
  ASSERT_EQ(::cudaMalloc3D(&volume, {1000, 30, 7}), cudaSuccess);
  EXPECT_EQ(volume.pitch, 1024U);
  EXPECT_EQ(volume.xsize, 1000U);
  EXPECT_EQ(volume.ysize, 30U);
  EXPECT_TRUE(default_pool().owns(plane) && default_pool().owns(volume.ptr));
  sim::use(stream, volume.ptr, volume.pitch * 30 * 7);
  EXPECT_EQ(cudaFree(plane), cudaSuccess);
  EXPECT_EQ(cudaFree(volume.ptr), cudaSuccess);
  EXPECT_EQ(default_pool().stats().live_blocks, 0U);
}

TEST_F(Redirect, AVolumeWhoseRowsOverflowIsRefused) {
  cudaPitchedPtr volume{};
  EXPECT_FAILS_WITH(cudaMalloc3D(&volume, {512, SIZE_MAX / 2 + 2, 2}), cudaErrorMemoryAllocation);
  EXPECT_FAILS_WITH(cudaMalloc3D(nullptr, {512, 1, 1}), cudaErrorInvalidValue);
}

TEST_F(Redirect, ManagedBlocksGoBackToTheirOwnPool) {
  float* typed = nullptr;
  void* untyped = nullptr;
  ASSERT_EQ(cudaMallocManaged(&typed, kLarge), cudaSuccess);
  ASSERT_EQ(::cudaMallocManaged(&untyped, kLarge, cudaMemAttachGlobal), cudaSuccess);
  EXPECT_EQ(default_pool().managed_stats().live_blocks, 2U);
  sim::use(stream, typed, kLarge);
  EXPECT_EQ(cudaFree(typed), cudaSuccess);
  EXPECT_FALSE(is_busy(stream));
  EXPECT_EQ(cudaFreeAsync(untyped, stream), cudaSuccess);
  EXPECT_EQ(default_pool().managed_stats().live_blocks, 0U);
}

TEST_F(Redirect, ASecondFreeOfAManagedBlockNeverReachesCuda) {
  for (const std::size_t bytes : {std::size_t{100}, kLarge}) {
    char* block = nullptr;
    ASSERT_EQ(cudaMallocManaged(&block, bytes), cudaSuccess);
    EXPECT_FAILS_WITH(cudaFreeHost(block), cudaErrorInvalidValue);
    EXPECT_FAILS_WITH(cudaFree(block + 1), cudaErrorInvalidValue);
    EXPECT_EQ(cudaFree(block), cudaSuccess);
    EXPECT_FAILS_WITH(cudaFree(block), cudaErrorInvalidValue);
    EXPECT_FAILS_WITH(cudaFreeAsync(block, stream), cudaErrorInvalidValue);
    ASSERT_EQ(cudaMallocManaged(&block, bytes), cudaSuccess);
    sim::use(stream, block, bytes);
    EXPECT_EQ(cudaFree(block), cudaSuccess);
  }
}

TEST_F(Redirect, AManagedBlockIsAttachedByTheLengthThatWasAskedFor) {
  const int* block = nullptr;
  ASSERT_EQ(cudaMallocManaged(&block, 1000), cudaSuccess);
  EXPECT_EQ(cudaStreamAttachMemAsync(stream, block, 1000), cudaSuccess);
  EXPECT_EQ(cudaStreamAttachMemAsync(other, block), cudaSuccess);
  void* from_c = nullptr;
  EXPECT_EQ(attach_to_stream_zero_from_c(&from_c, 1000), cudaSuccess);
  EXPECT_EQ(cudaFree(from_c), cudaSuccess);
  EXPECT_EQ(cudaFree(const_cast<int*>(block)), cudaSuccess);
}

TEST_F(Redirect, ManagedMemoryThatStartsAttachedToTheHostIsCudas) {
  void* block = nullptr;
  ASSERT_EQ(cudaMallocManaged(&block, 1000, cudaMemAttachHost), cudaSuccess);
  EXPECT_EQ(warmpool_contains(block), 0);
  EXPECT_FAILS_WITH(cudaStreamAttachMemAsync(stream, block, 999), cudaErrorInvalidValue);
  EXPECT_EQ(cudaFree(block), cudaSuccess);
}

// As in NVIDIA's samples, which pick the error's name by the type of the result.
template <typename Result>
bool passes_check(Result result) {
  static_assert(std::is_same_v<Result, cudaError_t>);
  return result == cudaSuccess;
}

TEST_F(Redirect, CudasCallsAndTheCInterfaceFitACheckOfCudaErrors) {
  void* block = nullptr;
  EXPECT_TRUE(passes_check(cudaMallocManaged(&block, 512)));
  EXPECT_TRUE(passes_check(cudaFree(block)));
  EXPECT_TRUE(passes_check(::warmpool_malloc_async(&block, 512, stream)));
  int (*const by_address)(void*) = warmpool_free;
  EXPECT_EQ(by_address(block), 0);
  const cudaError_t again = (warmpool_free(block));
  EXPECT_EQ(again, cudaErrorInvalidValue);
  EXPECT_TRUE(passes_check(warmpool_trim()));
}

TEST_F(Redirect, ForeignPointersGoToCuda) {
  default_pool().warm_up({0, kLarge});
  const sim::Resources before = sim::resources();
  void* pinned = nullptr;
  EXPECT_OK(cuMemHostAlloc(&pinned, kLarge, 0));
  EXPECT_EQ(cudaFreeHost(pinned), cudaSuccess);
  EXPECT_EQ(cudaFree(reinterpret_cast<void*>(new_block(kLarge))), cudaSuccess);
  EXPECT_EQ(cudaFreeAsync(reinterpret_cast<void*>(new_block(kLarge)), stream), cudaSuccess);
  EXPECT_EQ(sim::resources().device_bytes, before.device_bytes);
  EXPECT_EQ(sim::resources().pinned_bytes, before.pinned_bytes);
}

TEST_F(Redirect, ASecondFreeIsRefusedAndNeverReachesCuda) {
  void* block = nullptr;
  void* pinned = nullptr;
  ASSERT_EQ(cudaMalloc(&block, kLarge), cudaSuccess);
  ASSERT_EQ(cudaHostAlloc(&pinned, kLarge, cudaHostAllocWriteCombined), cudaSuccess);
  EXPECT_FAILS_WITH(cudaFreeHost(block), cudaErrorInvalidValue);
  EXPECT_FAILS_WITH(cudaFree(pinned), cudaErrorInvalidValue);
  EXPECT_EQ(cudaFree(block), cudaSuccess);
  EXPECT_EQ(cudaFreeHost(pinned), cudaSuccess);
  EXPECT_FAILS_WITH(cudaFree(block), cudaErrorInvalidValue);
  EXPECT_FAILS_WITH(cudaFreeAsync(block, stream), cudaErrorInvalidValue);
  EXPECT_FAILS_WITH(cudaFreeHost(pinned), cudaErrorInvalidValue);
  ASSERT_EQ(cudaMalloc(&block, kLarge), cudaSuccess);
  sim::use(stream, block, kLarge);
}

TEST_F(Redirect, AfterAResetAnOldAddressBelongsToCudaAgain) {
  void* old = nullptr;
  ASSERT_EQ(cudaMalloc(&old, kLarge), cudaSuccess);
  ASSERT_EQ(warmpool_contains(old), 1);
  EXPECT_OK(cuDevicePrimaryCtxReset(0));
  enter_device(0);
  EXPECT_EQ(warmpool_contains(old), 0);
}

TEST_F(Redirect, AFailureAlsoSetsTheLastError) {
  void* block = &block;
  default_pool().set_limit(kLarge / 2);
  EXPECT_FAILS_WITH(cudaMalloc(&block, kLarge), cudaErrorMemoryAllocation);
  default_pool().set_limit(std::nullopt);
  EXPECT_EQ(block, nullptr);
  EXPECT_FAILS_WITH(cudaMalloc(nullptr, 512), cudaErrorInvalidValue);
  EXPECT_FAILS_WITH(cudaHostAlloc(&block, 512, 0x100), cudaErrorInvalidValue);
  ASSERT_EQ(cudaMalloc(&block, 512), cudaSuccess);
  sim::fault();
  const cudaError_t fault = cudaFree(block);
  EXPECT_NE(fault, cudaSuccess);
  EXPECT_EQ(cudaGetLastError(), fault);
}

TEST_F(Redirect, ZeroBytesGiveNullAndFreeingNullSucceeds) {
  void* block = &block;
  EXPECT_EQ(cudaMalloc(&block, 0), cudaSuccess);
  EXPECT_EQ(block, nullptr);
  EXPECT_EQ(cudaFree(nullptr), cudaSuccess);
  EXPECT_EQ(cudaFreeHost(nullptr), cudaSuccess);
}

TEST_F(Redirect, ACFileFreesOnItsPerThreadDefaultStream) {
  void* block = nullptr;
  ASSERT_EQ(allocate_from_c(&block, kLarge), cudaSuccess);
  sim::use(CU_STREAM_PER_THREAD, block, kLarge);
  EXPECT_EQ(free_on_stream_zero_from_c(block), cudaSuccess);
  EXPECT_TRUE(is_busy(CU_STREAM_PER_THREAD));
  EXPECT_EQ(Buffer<char>(kLarge, CU_STREAM_PER_THREAD).data(), block);
}

}  // namespace
}  // namespace warmpool
