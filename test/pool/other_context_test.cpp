// Frees behind a stream of another context that cannot be fenced.
#include "pool/fixture.hpp"
#include "pool/graph.hpp"
#include "sim/calls/api.hpp"

namespace warmpool {
namespace {

class UnfencedOtherContext : public PoolTest {
 protected:
  // The stream's earlier work on the block is pending when its capture frees it.
  void expect_a_block_freed_in_a_capture_to_return(CUcontext context) {
    void* block = pool().allocate_pinned(4 * kMiB);
    EXPECT_OK(cuCtxSetCurrent(context));
    CUstream theirs = new_stream();
    sim::use(theirs, block, 4 * kMiB);
    Graph(theirs, [&] { pool().deallocate_pinned(block, theirs); }).destroy();
    enter_device(0);
    pool().trim_pinned();
    EXPECT_EQ(pool().pinned_stats().reserved_bytes, 0U);
  }
};

TEST_F(UnfencedOtherContext, ABlockFreedInAnotherDevicesCaptureReturns) {
  CUcontext second = enter_device(1);
  enter_device(0);
  expect_a_block_freed_in_a_capture_to_return(second);
}

TEST_F(UnfencedOtherContext, ABlockFreedInACreatedContextsCaptureReturns) {
  CUcontext created = nullptr;
  EXPECT_OK(cuCtxCreate_v2(&created, 0, 0));
  enter_device(0);
  expect_a_block_freed_in_a_capture_to_return(created);
}

}  // namespace
}  // namespace warmpool
