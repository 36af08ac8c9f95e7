// A program that links the library, under the preload.
#include "api/owner/crossing.hpp"
#include "api/owner/election.hpp"
#include "preload/fixture.hpp"
#include "warmpool/warmpool.h"
#include "warmpool/warmpool.hpp"

namespace warmpool {
namespace {

using UnderThePreload = PreloadFixture;

class UnderAnIdlePreload : public PreloadFixture {
  void SetUp() override {}
};

void* pointer(CUdeviceptr address) { return reinterpret_cast<void*>(address); }
CUdeviceptr address(void* block) { return reinterpret_cast<CUdeviceptr>(block); }

TEST_F(UnderThePreload, ThePreloadOwnsThePoolEvenIfTheLinkedCopyComesFirst) {
  void* block = default_pool().allocate(kMiB);
  EXPECT_EQ(default_pool().backing(), Backing::whole);
  default_pool().deallocate(block);
  EXPECT_EQ(pointer(allocate(kMiB)), block);
  EXPECT_EQ(default_pool().stats().allocations, 2);
}

TEST_F(UnderAnIdlePreload, CudasOwnAllocationsStayOutsideARegion) {
  boot({{"WARMPOOL_BACKING", "mapped"}});
  const Region region("weights");
  const CUdeviceptr plain = allocate(4 * kMiB);
  static_cast<void>(default_pool().allocate(2 * kMiB));
  pause("weights", Contents::keep);
  EXPECT_EQ(default_pool().stats().paused_bytes, 2 * kMiB);
  sim::use(stream, pointer(plain), 4 * kMiB);
  EXPECT_OK(cuMemFree(plain));
  EXPECT_OK(cuMemFree(allocate(kMiB)));
  resume("weights");
}

TEST_F(UnderThePreload, TheOwnerRefusesAKindOrAMannerOfANewerCopy) {
  void* block = default_pool().allocate(kMiB);
  const owner::Table& table = owner::table();
  const auto refused = testing::ThrowsMessage<Error>(testing::HasSubstr("too old"));
  for (const owner::Allocation& wanted :
       {owner::Allocation{.kind = MemoryKind{3}, .bytes = kMiB},
        owner::Allocation{.manner = owner::Allocation::Manner{3}, .bytes = kMiB}}) {
    EXPECT_THAT([&] { owner::ask(table.allocate, 0, &wanted); }, refused);
  }
  EXPECT_THAT([&] { owner::ask(table.deallocate, 0, MemoryKind{3}, block, nullptr); }, refused);
  EXPECT_EQ(default_pool().stats().live_blocks, 1U);
}

// Release 0.1.0 refuses a question that it does not know, but serves any kind as device memory.
TEST_F(UnderThePreload, AnOwnerWithoutManagedMemoryIsNeverAskedForIt) {
  static const owner::Table real = owner::table();
  static owner::Table old = real;
  old.answer = [](owner::Question question, MemoryKind kind, const void* pointer,
                  owner::Errors errors) noexcept {
    const bool is_new = question == owner::Question::has_kind;
    return real.answer(is_new ? owner::Question{99} : question, kind, pointer, errors);
  };
  owner::elected = &old;
  EXPECT_THAT([] { static_cast<void>(default_pool().allocate_managed(kMiB)); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("too old")));
  EXPECT_FALSE(default_pool().owns_managed(default_pool().allocate(kMiB)));
  EXPECT_EQ(warmpool_trim(), 0);
}

TEST_F(UnderThePreload, ThePoolKeepsAContextAliveThatTheHooksHadOnlyBorrowed) {
  allocate(kMiB);
  allocate_pinned(kMiB);
  void* block = default_pool().allocate(kMiB);
  EXPECT_OK(cuDevicePrimaryCtxRelease(0));
  EXPECT_TRUE(sim::resources().context_active);
  EXPECT_TRUE(default_pool().owns(block));
}

TEST_F(UnderThePreload, ThePoolKeepsTheContextAliveAfterAResetToo) {
  allocate(kMiB);
  default_pool();
  EXPECT_OK(cuDevicePrimaryCtxReset(0));
  EXPECT_EQ(sim::resources().context_retains, 1);
  void* block = default_pool().allocate(kMiB);
  EXPECT_OK(cuDevicePrimaryCtxRelease(0));
  EXPECT_TRUE(default_pool().owns(block));
}

TEST_F(UnderThePreload, AResetIsNoticedThoughNoHookHasAllocated) {
  void* old = default_pool().allocate(kMiB);
  EXPECT_OK(cuDevicePrimaryCtxReset(0));
  EXPECT_THAT([&] { default_pool().deallocate(old); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("before a device reset")));
  sim::use(default_pool().ready_stream(0).handle(), default_pool().allocate(kMiB), kMiB);
}

TEST_F(UnderThePreload, CudasFreeRefusesABlockFromTheLinkedCopy) {
  void* block = default_pool().allocate(kMiB);
  void* pinned = default_pool().allocate_pinned(kMiB);
  EXPECT_EQ(cuMemFree(address(block)), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(cuMemFreeHost(pinned), CUDA_ERROR_INVALID_VALUE);
  sim::use(stream, block, kMiB);
  EXPECT_OK(warmpool_free(block));
}

TEST_F(UnderThePreload, TheHooksForgetABlockThatTheLinkedCopyFreed) {
  const CUdeviceptr block = allocate(8 * kMiB);
  EXPECT_OK(warmpool_free(pointer(block)));
  EXPECT_OK(warmpool_trim());
  CUdeviceptr base = 0;
  Bytes bytes = 0;
  EXPECT_NE(cuMemGetAddressRange(&base, &bytes, block), CUDA_SUCCESS);
}

TEST_F(UnderThePreload, ListedBlocksOfAWarmUpOutlastTheHooksBoundOnTheCache) {
  default_pool().warm_up({.device_blocks = {{32 * kMiB, 4}}});
  EXPECT_OK(cuMemFree(allocate(32 * kMiB)));
  EXPECT_GE(default_pool().stats().reserved_bytes, 128 * kMiB);
}

TEST_F(UnderAnIdlePreload, APreloadThatObservesOwnsNothing) {
  boot({{"WARMPOOL_OBSERVE", "on"}});
  EXPECT_EQ(default_pool().backing(), Backing::mapped);
}

TEST_F(UnderAnIdlePreload, APreloadWithABadSettingOwnsNothing) {
  boot({{"WARMPOOL_LIMIT", "lots"}});
  unsetenv("WARMPOOL_LIMIT");
  EXPECT_EQ(default_pool().backing(), Backing::mapped);
}

}  // namespace
}  // namespace warmpool
