// When the adapter for PyTorch gives a block back, without PyTorch.
#include "python/warmpool/_torch_adapter/block_tracker.hpp"

#include <functional>
#include <future>

#include "python/native/private_calls.hpp"
#include "sim/fixture.hpp"

namespace warmpool::python {
namespace {

constexpr std::size_t kBytes = std::size_t{16} << 20;

class TorchBlockTracker : public sim::Simulated, public Runtime {
 protected:
  void SetUp() override {
    Simulated::SetUp();
    here = new_stream();
    side = new_stream();
  }

  void* allocate(CUstream stream, bool stream_may_end = false, std::size_t bytes = kBytes) {
    void* const data = default_pool(0).allocate(bytes, stream);
    sim::use(stream, data, bytes);
    tracker.add({data, bytes, 0, stream, stream_may_end}, [](const Block& /*block*/) {});
    return data;
  }

  bool drop(void* data) {
    return tracker.free(data, [](const Block& /*block*/) {}).has_value();
  }

  void begin_capture() {
    tracker.begin_capture(0);
    EXPECT_OK(cuStreamBeginCapture(here, CU_STREAM_CAPTURE_MODE_GLOBAL));
  }

  CUgraph end_capture() {
    CUgraph graph = nullptr;
    EXPECT_OK(cuStreamEndCapture(here, &graph));
    tracker.end_capture(0);
    return graph;
  }

  static std::size_t live_blocks() { return default_pool(0).stats().live_blocks; }

  CUstream current_stream(int /*device*/) override { return here; }
  bool is_capturing(CUstream stream) override {
    CUstreamCaptureStatus status{};
    EXPECT_OK(cuStreamIsCapturing(stream, &status));
    return status != CU_STREAM_CAPTURE_STATUS_NONE;
  }
  std::uint64_t id_of(CUstream stream) override {
    return static_cast<std::uint64_t>(python::id_of(stream));
  }
  void record_use(const Block& block, CUstream stream) override {
    default_pool(0).record_use(block.data, stream);
  }
  void free_in_order(const Block& block) override {
    if (before_free) before_free();
    default_pool(0).deallocate(block.data, block.stream);
  }
  void free_without_handle(const Block& block) override {
    deallocate_on_own_stream(default_pool(0), block.data, false);
  }
  void free_behind_all(const Block& block) override {
    deallocate_behind_all(default_pool(0), block.data, false);
  }

  BlockTracker tracker{*this, 1};
  std::function<void()> before_free;
  CUstream here = nullptr;
  CUstream side = nullptr;
};

TEST_F(TorchBlockTracker, ABlockReturnsToTheStreamThatAllocatedIt) {
  void* const first = allocate(side);
  EXPECT_TRUE(drop(first));
  EXPECT_FALSE(drop(first));
  EXPECT_NE(allocate(here), first);
  EXPECT_EQ(allocate(side), first);
}

TEST_F(TorchBlockTracker, ABlockOutlivesAnExternalStreamWithoutAWait) {
  void* const first = allocate(side, true);
  const std::uint64_t ticket = sim::hold(side);
  EXPECT_OK(cuStreamDestroy(side));
  drop(first);
  EXPECT_NE(allocate(new_stream()), first);
  sim::release(ticket);
  EXPECT_EQ(live_blocks(), 1U);
}

TEST_F(TorchBlockTracker, ANewStreamWithTheHandleOfABlocksExternalStreamIsNotTakenForIt) {
  void* const first = allocate(here, true);
  EXPECT_OK(cuStreamDestroy(here));
  ASSERT_EQ(new_stream(), here);
  drop(first);
  void* const second = allocate(here, true);
  EXPECT_NE(second, first);
  drop(second);
  EXPECT_EQ(allocate(here, true), second);
}

TEST_F(TorchBlockTracker, AGraphKeepsATensorThatIsDroppedInItsCapture) {
  void* const input = allocate(side);
  EXPECT_OK(cuCtxSynchronize());
  begin_capture();
  sim::use(here, input, kBytes);
  drop(input);
  CUgraph graph = end_capture();
  EXPECT_EQ(live_blocks(), 0U);
  default_pool(0).trim();

  CUgraphExec executable = nullptr;
  EXPECT_OK(cuGraphInstantiate(&executable, graph, 0));
  EXPECT_OK(cuGraphLaunch(executable, here));
  EXPECT_EQ(default_pool(0).stats().graph_bytes, kBytes);
}

TEST_F(TorchBlockTracker, AFreeLeavesAloneAStreamThatMayBeBeginningACapture) {
  void* const data = allocate(side);
  tracker.begin_capture(0);
  const std::uint64_t asked = sim::calls("cuStreamGetId");
  drop(data);
  EXPECT_EQ(sim::calls("cuStreamGetId"), asked);
  tracker.end_capture(0);
  EXPECT_EQ(live_blocks(), 0U);
}

TEST_F(TorchBlockTracker, AFreeUnderWayHoldsUpACaptureButNoAllocation) {
  void* const data = allocate(side);
  std::future<void> capture;
  before_free = [&] {
    allocate(here);
    capture = std::async(std::launch::async, [&] { tracker.begin_capture(0); });
    EXPECT_EQ(capture.wait_for(std::chrono::milliseconds(50)), std::future_status::timeout);
  };
  drop(data);
  capture.get();
}

TEST_F(TorchBlockTracker, AShortageFreesWhatAFailedCaptureLeft) {
  void* const data = allocate(side);
  tracker.begin_capture(0);
  drop(data);
  EXPECT_EQ(live_blocks(), 1U);
  tracker.stop_waiting_for_captures();
  EXPECT_EQ(live_blocks(), 0U);
}

TEST_F(TorchBlockTracker, PeaksCountGraphsPoolsAndRoundAsPytorchDoes) {
  void* const data = allocate(here, false, 1000);
  tracker.set_private_usage(0, {1, 2048, 2000});
  tracker.set_private_usage(0, {});
  drop(data);
  const Gauges gauges = tracker.gauges(0);
  EXPECT_EQ(gauges.bytes.peak, 1024 + 2048);
  EXPECT_EQ(gauges.requested_bytes.peak, 3000);
  EXPECT_EQ(gauges.bytes.current, 0);
}

}  // namespace
}  // namespace warmpool::python
