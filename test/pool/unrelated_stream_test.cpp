// An allocation that needs memory from a finished stream does not wait for an unrelated one.
#include "pool/fixture.hpp"
#include "pool/threads.hpp"

namespace warmpool {
namespace {

class UnrelatedStream : public BackingTest {
 protected:
  // Whether a new stream gets the block while a kernel on `other` waits for the host.
  bool is_passed_by(Bytes bytes) {
    EXPECT_OK(cuStreamSynchronize(stream));
    CUstream asker = new_stream();
    const Stall stall(other);
    return stall.lets_through([&] { busy_block(bytes, asker); });
  }
};
ON_BOTH_BACKINGS(UnrelatedStream);

TEST_P(UnrelatedStream, NearTheLimitEveryFreeIsFenced) {
  settings.limit = 512 * kMiB;
  busy_block(448 * kMiB, stream);
  earn_lease(stream, 16 * kMiB);
  EXPECT_TRUE(is_passed_by(64 * kMiB));
}

TEST_P(UnrelatedStream, ALeaseIsRecalledWhenTheRoomRunsLow) {
  settings.limit = 512 * kMiB;
  earn_lease(stream, 16 * kMiB);
  ASSERT_NE(pool().stats().unfenced_bytes, 0U);
  busy_block(448 * kMiB, stream);
  for (int i = 0; i < 3; ++i) use_and_free(16 * kMiB, stream);
  EXPECT_EQ(pool().stats().unfenced_bytes, 0U);
  EXPECT_TRUE(is_passed_by(64 * kMiB));
}

TEST_P(UnrelatedStream, NearTheEndOfTheDeviceEveryFreeIsFenced) {
  boot({.device_bytes = 1026 * kMiB});
  new_block(512 * kMiB);
  settings.unfenced_budget = 64 * kMiB;
  busy_block(448 * kMiB, stream);
  earn_lease(stream, 16 * kMiB);
  EXPECT_TRUE(is_passed_by(64 * kMiB));
  boot({});
}

TEST_P(UnrelatedStream, AnAttachedStreamIsFencedByWhoeverNeedsItsMemory) {
  settings.limit = 512 * kMiB;
  const Attachment attached = pool().attach(stream);
  earn_lease(attached, 16 * kMiB);
  ASSERT_NE(pool().stats().unfenced_bytes, 0U);
  sim::on_call("cuEventQuery", [&] { sim::finish(stream); });
  EXPECT_TRUE(is_passed_by(512 * kMiB));
}

TEST_P(UnrelatedStream, ACaptureThatBeginsDuringSuchAFenceIsLeftWholeAndIsNoFence) {
  settings.limit = 512 * kMiB;
  const Attachment attached = pool().attach(stream);
  earn_lease(attached, 16 * kMiB);
  bool begun = false;
  sim::on_call("cuEventRecord", [&] {
    if (std::exchange(begun, true)) return;
    on_another_thread(
        [&] { EXPECT_OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED)); });
  });
  busy_block(512 * kMiB, other);
  sim::on_call("cuEventRecord", {});
  CUgraph graph = nullptr;
  EXPECT_OK(cuStreamEndCapture(stream, &graph));
  EXPECT_OK(cuGraphDestroy(graph));
}

}  // namespace
}  // namespace warmpool
