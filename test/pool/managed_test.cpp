// What is particular to managed memory. every_kind_test.cpp has the rest.
#include "driver/driver.hpp"
#include "pool/fixture.hpp"
#include "pool/graph.hpp"

namespace warmpool {
namespace {

using Managed = PoolTest;
constexpr Bytes kManagedBlock = 2 * kMiB;

CUdeviceptr on_device(const void* block) { return number(address_of(block)); }

int range_value(CUmem_range_attribute attribute, const void* block, Bytes bytes) {
  int value = 99;
  EXPECT_OK(cuMemRangeGetAttribute(&value, sizeof value, attribute, on_device(block), bytes));
  return value;
}

void advise(const void* block, Bytes bytes, CUmem_advise advice, CUdevice device) {
  EXPECT_OK(driver::api().mem_advise(on_device(block), bytes, advice, device));
}

TEST_F(Managed, AReusedBlockHasNoAdviceEvenOnAPartOfIt) {
  for (const CUdevice device : {CU_DEVICE_CPU, 0, 1}) {
    void* const block = pool().allocate_managed(kManagedBlock);
    const char* const part = static_cast<char*>(block) + kMiB;
    advise(part, kMiB, CU_MEM_ADVISE_SET_READ_MOSTLY, device);
    advise(part, kMiB, CU_MEM_ADVISE_SET_PREFERRED_LOCATION, device);
    advise(part, kMiB, CU_MEM_ADVISE_SET_ACCESSED_BY, device);
    pool().deallocate_managed(block);
    // A smaller request, which leaves the end of the block unused.
    ASSERT_EQ(pool().allocate_managed(kManagedBlock - 128 * kKiB), block);
    const char* const end = part + kMiB - 64 * kKiB;
    EXPECT_EQ(range_value(CU_MEM_RANGE_ATTRIBUTE_READ_MOSTLY, end, 64 * kKiB), 0);
    EXPECT_EQ(range_value(CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION, part, kMiB),
              CU_DEVICE_INVALID);
    EXPECT_EQ(range_value(CU_MEM_RANGE_ATTRIBUTE_ACCESSED_BY, part, kMiB), CU_DEVICE_INVALID);
    pool().deallocate_managed(block);
  }
}

TEST_F(Managed, ANewSmallBlockLeavesItsNeighboursAdviceAlone) {
  void* const first = pool().allocate_managed(100);
  advise(first, 100, CU_MEM_ADVISE_SET_READ_MOSTLY, 0);
  void* const second = pool().allocate_managed(100);
  EXPECT_EQ(range_value(CU_MEM_RANGE_ATTRIBUTE_READ_MOSTLY, first, 100), 1);
  EXPECT_EQ(range_value(CU_MEM_RANGE_ATTRIBUTE_READ_MOSTLY, second, 100), 0);
}

TEST_F(Managed, AReusedBlockIsAttachedToNoStreamWhereThatMatters) {
  boot({.concurrent_managed_access = false});
  void* const block = pool().allocate_managed(kManagedBlock, PrefetchOn(stream));
  EXPECT_OK(cuStreamAttachMemAsync(stream, on_device(block), 0, CU_MEM_ATTACH_SINGLE));
  pool().deallocate_managed(block);
  ASSERT_EQ(pool().allocate_managed(kManagedBlock), block);
  EXPECT_EQ(sim::attachment_of(block), CU_MEM_ATTACH_GLOBAL);
  sim::use(other, block, kManagedBlock);
}

TEST_F(Managed, APrefetchIsMadeOnlyIfAskedForAndBreaksNoCapture) {
  const auto last_prefetch = [](const void* block) {
    return range_value(CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION, block, kManagedBlock);
  };
  EXPECT_EQ(last_prefetch(pool().allocate_managed(kManagedBlock)), CU_DEVICE_INVALID);
  EXPECT_EQ(last_prefetch(pool().allocate_managed(kManagedBlock, PrefetchOn(stream))), 0);
  EXPECT_EQ(last_prefetch(ManagedBuffer<char>(kManagedBlock, PrefetchOn(stream), pool()).data()),
            0);
  const Graph graph(stream, [&] {
    sim::use(stream, pool().allocate_managed(kManagedBlock, PrefetchOn(stream)), kManagedBlock);
  });
}

TEST_F(Managed, AFailureAfterTheBlockWasFoundLeaksNothing) {
  for (const char* call : {"cuMemAdvise", "cuMemPrefetchAsync"}) {
    sim::fail(call, CUDA_ERROR_UNKNOWN);
    EXPECT_REFUSED(pool().allocate_managed(kManagedBlock, PrefetchOn(stream)), "managed block");
    EXPECT_EQ(pool().managed_stats().live_blocks, 0U);
  }
  EXPECT_EQ(pool().managed_stats().driver_allocations, 1U);
}

TEST_F(Managed, ItMayExceedTheDeviceAndItsLimit) {
  boot({.device_bytes = 256 * kMiB});
  settings.limit = 32 * kMiB;
  EXPECT_NE(pool().allocate_managed(512 * kMiB), nullptr);
  EXPECT_EQ(pool().stats().reserved_bytes, 0U);
}

TEST_F(Managed, ADeviceWithoutItGivesAClearError) {
  boot({.managed_memory = false});
  EXPECT_REFUSED(pool().allocate_managed(kMiB), "CUDA_ERROR_NOT_SUPPORTED");
  EXPECT_EQ(pool().managed_stats().reserved_bytes, 0U);
}

TEST_F(Managed, OutgrownBlocksGoBackBeforeThePoolPassesItsBound) {
  finish_work_when_polled();
  for (Bytes bytes = 32 * kMiB; bytes < 96 * kMiB; bytes += kMiB) {
    void* const block = pool().allocate_managed(bytes);
    sim::use(stream, block, bytes);
    pool().deallocate_managed(block, stream);
  }
  const Stats after = pool().managed_stats();
  EXPECT_LE(after.peak_reserved_bytes, 2 * after.peak_live_bytes + 256 * kMiB);
}

TEST_F(Managed, ALoopOfOneSizeNeverWaitsForTheDevice) {
  finish_work_when_polled();
  for (int i = 0; i < 500; ++i) {
    ManagedBuffer<int> values(10 * kMiB / sizeof(int), stream, pool());
    values[0] = i;
    sim::host_use(values.data(), values.size_bytes());
    sim::use(stream, values.data(), values.size_bytes());
  }
  EXPECT_EQ(pool().managed_stats().driver_frees + pool().managed_stats().context_waits, 0U);
}

TEST_F(Managed, FreeBlocksGoBackWhenTheDeviceIsFull) {
  boot({.device_bytes = 256 * kMiB});
  pool().deallocate_managed(pool().allocate_managed(64 * kMiB));
  EXPECT_OUT_OF_MEMORY(pool().allocate(512 * kMiB), "cannot allocate");
  EXPECT_EQ(sim::resources().managed_bytes, 0U);
}

TEST_F(Managed, ABufferMadeInACaptureIsKeptForTheGraph) {
  ManagedBuffer<char> input;
  Graph graph(stream, [&] {
    input = ManagedBuffer<char>(kManagedBlock, stream, pool());
    sim::use(stream, input.data(), kManagedBlock);
  });
  input = {};
  pool().trim_managed();
  EXPECT_EQ(pool().managed_stats().graph_bytes, kManagedBlock);
  graph.launch(stream);
}

}  // namespace
}  // namespace warmpool
