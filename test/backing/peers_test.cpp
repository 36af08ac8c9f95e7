// Programs that use several devices through CUDA's own calls, and tell the pool nothing.
#include "pool/fixture.hpp"

namespace warmpool {
namespace {

class OtherDevices : public PoolTest {
 protected:
  static constexpr Bytes kBytes = 16 * kMiB;

  // Copies a block of device 0 to one of device 1 with a call that names no device.
  void expect_a_plain_copy_to_work() {
    const auto source = reinterpret_cast<CUdeviceptr>(pool().allocate(kBytes));
    Pool second(1, settings);
    const auto target = reinterpret_cast<CUdeviceptr>(second.allocate(kBytes));
    EXPECT_OK(cuMemsetD32Async(source, 42, kBytes / 4, stream));
    EXPECT_OK(cuMemcpyAsync(target, source, kBytes, stream));
    unsigned last = 0;
    EXPECT_OK(cuMemcpyDtoHAsync(&last, target + kBytes - 4, 4, stream));
    EXPECT_OK(cuStreamSynchronize(stream));
    EXPECT_EQ(last, 42U);
  }

  // As a driver does that has no room for another peer: only the trial for one device succeeds.
  static void refuse_pages_for_peers() {
    sim::on_call("cuMemSetAccess", [calls = 0]() mutable {
      if (++calls == 1 || calls == 3) sim::fail("cuMemSetAccess", CUDA_ERROR_TOO_MANY_PEERS);
    });
  }
};

TEST_F(OtherDevices, CudasOwnPeerAccessCoversOldNewAndMovedPages) {
  boot({.devices = 3});
  settings.limit = 4 * kBytes;
  std::array<void*, 4> blocks{};
  for (void*& block : blocks) block = pool().allocate(kBytes);
  EXPECT_EQ(pool().backing(), Backing::mapped);
  EXPECT_FALSE(sim::resources(1).context_active || sim::resources(2).context_active);
  pool().deallocate(blocks[0]);
  pool().deallocate(blocks[2]);
  CUcontext owner = enter_device(0);
  enter_device(2);
  EXPECT_OK(cuCtxEnablePeerAccess(owner, 0));
  CUstream remote = new_stream();
  sim::use(remote, blocks[1], kBytes);
  sim::use(remote, pool().allocate(2 * kBytes), 2 * kBytes);
  EXPECT_GT(pool().stats().page_moves, 0U);
  EXPECT_OK(cuStreamSynchronize(remote));
}

TEST_F(OtherDevices, APlainCopyWorksBetweenPeers) {
  expect_a_plain_copy_to_work();
  EXPECT_EQ(pool().backing(), Backing::mapped);
}

TEST_F(OtherDevices, APlainCopyWorksBetweenDevicesThatAreNoPeers) {
  boot({.peer_access = false});
  expect_a_plain_copy_to_work();
}

TEST_F(OtherDevices, APlainCopyWorksWhereTheDriverRefusesPagesForPeers) {
  refuse_pages_for_peers();
  expect_a_plain_copy_to_work();
}

TEST_F(OtherDevices, NamedPagesServeTheirOwnDeviceWhereTheDriverRefusesPeers) {
  settings.backing = Backing::mapped;
  refuse_pages_for_peers();
  use_and_free(kBytes, stream);
  EXPECT_EQ(pool().backing(), Backing::mapped);
}

}  // namespace
}  // namespace warmpool
