// What the driver keeps for an allocation must not pass to the next user of a pooled block.
#include "preload/fixture.hpp"

namespace warmpool {
namespace {

class Identity : public PreloadFixture {
 protected:
  static unsigned long long attribute(CUpointer_attribute which, CUdeviceptr block) {
    unsigned long long value = 0;
    EXPECT_OK(cuPointerGetAttribute(&value, which, block));
    return value;
  }
};

TEST_F(Identity, AReusedBlockHasANewBufferId) {
  const CUdeviceptr block = allocate(kMiB);
  const auto id = attribute(CU_POINTER_ATTRIBUTE_BUFFER_ID, block);
  EXPECT_EQ(attribute(CU_POINTER_ATTRIBUTE_BUFFER_ID, block + 1000), id);
  EXPECT_OK(cuMemFree(block));
  ASSERT_EQ(allocate(kMiB), block);
  EXPECT_NE(attribute(CU_POINTER_ATTRIBUTE_BUFFER_ID, block), id);
}

TEST_F(Identity, SyncMemopsEndsWithTheBlock) {
  const CUdeviceptr block = allocate(kMiB);
  const unsigned on = 1;
  EXPECT_OK(cuPointerSetAttribute(&on, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, block));
  EXPECT_EQ(attribute(CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, block), 1U);
  EXPECT_OK(cuMemFree(block));
  EXPECT_EQ(attribute(CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, allocate(kMiB)), 0U);
}

class HostDmaBufs : public PreloadFixture {
 protected:
  void SetUp() override { boot({}, {.host_dma_bufs = true}); }
};

TEST_F(HostDmaBufs, PinnedBlocksAreTheDriversOwn) {
  EXPECT_OK(cuMemFreeHost(allocate_pinned(kMiB)));
  EXPECT_EQ(sim::calls("cuMemHostRegister"), 0U);
  EXPECT_EQ(sim::calls("cuMemFreeHost"), 1U);
}

}  // namespace
}  // namespace warmpool
