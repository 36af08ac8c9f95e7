// The size of the preload's managed blocks, and what is cleared before their reuse.
#include <cudaTypedefs.h>

#include "preload/fixture.hpp"

namespace warmpool {
namespace {

class ManagedBlocks : public PreloadFixture {
 protected:
  void SetUp() override {}

  static void use_managed_once(Bytes bytes) { EXPECT_OK(cuMemFree(allocate_managed(bytes))); }

  // The freed block is large enough for the second request, but then the third would not fit.
  static void expect_every_page_of_100_mib_to_be_usable() {
    use_managed_once(80 * kMiB);
    allocate_managed(73 * kMiB);
    allocate_managed(27 * kMiB);
    EXPECT_EQ(sim::resources().managed_bytes, 100 * kMiB);
  }
};

TEST_F(ManagedBlocks, ABufferThatGrowsALittleKeepsItsBlock) {
  boot({});
  for (Bytes step = 1; step <= 256; ++step) use_managed_once(4 * kMiB + step * 4096);
  EXPECT_EQ(sim::calls("cuMemAllocManaged"), 2U);
}

TEST_F(ManagedBlocks, AProgramThatJustFitsTheLimitStillFits) {
  boot({{"WARMPOOL_LIMIT", "100MiB"}});
  expect_every_page_of_100_mib_to_be_usable();
}

TEST_F(ManagedBlocks, AProgramThatJustFitsTheManagedLimitStillFits) {
  boot({{"WARMPOOL_MANAGED_LIMIT", "100MiB"}});
  expect_every_page_of_100_mib_to_be_usable();
}

TEST_F(ManagedBlocks, NoPageIsSpareOnADeviceThatBacksThemAll) {
  boot({}, {.concurrent_managed_access = false});
  const CUdeviceptr larger = allocate_managed(73 * kMiB);
  EXPECT_EQ(sim::resources().managed_bytes, 73 * kMiB);
  EXPECT_OK(cuMemFree(larger));
  EXPECT_NE(allocate_managed(72 * kMiB), larger);
}

TEST_F(ManagedBlocks, AdviceIsClearedOnceTheProgramHasGivenAny) {
  boot({});
  for (int round = 0; round < 3; ++round) use_managed_once(10 * kMiB);
  EXPECT_EQ(sim::calls("cuMemAdvise"), 0U);

  void* advise = nullptr;
  ASSERT_EQ(cuGetProcAddress_v2("cuMemAdvise", &advise, 8000, 0, nullptr), CUDA_SUCCESS);
  const CUdeviceptr block = allocate_managed(10 * kMiB);
  EXPECT_OK(reinterpret_cast<PFN_cuMemAdvise_v8000>(advise)(block + kMiB, kMiB,
                                                            CU_MEM_ADVISE_SET_READ_MOSTLY, 0));
  const auto is_read_mostly = [&] {
    int value = 0;
    EXPECT_OK(cuMemRangeGetAttribute(&value, sizeof value, CU_MEM_RANGE_ATTRIBUTE_READ_MOSTLY,
                                     block + kMiB, kMiB));
    return value != 0;
  };
  EXPECT_TRUE(is_read_mostly());
  EXPECT_OK(cuMemFree(block));
  ASSERT_EQ(allocate_managed(10 * kMiB), block);
  EXPECT_FALSE(is_read_mostly());
}

TEST_F(ManagedBlocks, AReusedBlockIsAttachedToNoStream) {
  boot({}, {.concurrent_managed_access = false});
  const CUdeviceptr block = allocate_managed(10 * kMiB);
  EXPECT_OK(cuStreamAttachMemAsync(stream, block, 0, CU_MEM_ATTACH_SINGLE));
  EXPECT_OK(cuMemFree(block));
  ASSERT_EQ(allocate_managed(10 * kMiB), block);
  sim::use(new_stream(), reinterpret_cast<void*>(block), 10 * kMiB);
}

}  // namespace
}  // namespace warmpool
