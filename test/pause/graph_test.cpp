// Graphs that use a region, and captures beside a pause.
#include "pool/graph.hpp"

#include "pause/fixture.hpp"

namespace warmpool {
namespace {

class PausedGraphs : public RegionTest {
 protected:
  // Copies through a temporary.
  void pass_on(void* from, void* to, Bytes bytes) {
    void* temporary = pool().allocate(bytes, stream);
    EXPECT_OK(cuMemcpyDtoDAsync(device(temporary), device(from), bytes, stream));
    EXPECT_OK(cuMemcpyDtoDAsync(device(to), device(temporary), bytes, stream));
    pool().deallocate(temporary, stream);
  }
};

TEST_F(PausedGraphs, GoWithTheirRegionAndGiveTheSameResultAfterwards) {
  constexpr Bytes kBytes = 4 * kMiB;
  void* input = filled_in_region(kBytes, 5);
  void* output = in_region(kBytes);
  const Region region(name);
  Graph graph(stream, [&] {
    pass_on(input, output, kBytes);
    pool().deallocate(input, stream);  // The graph holds it, with its contents.
  });
  graph.launch(stream);
  EXPECT_OK(cuMemsetD8Async(device(output), 0, kBytes, stream));

  pause(name, Contents::keep);
  EXPECT_EQ(pool().stats().reserved_bytes, 0U);
  EXPECT_EQ(pool().stats().paused_bytes, 3 * kBytes);
  EXPECT_EQ(pool().pinned_stats().live_bytes, 2 * kBytes);
  resume(name);

  EXPECT_EQ(pool().stats().graph_bytes, 2 * kBytes);
  graph.launch(other);
  EXPECT_TRUE(is_filled(output, kBytes, 5));
}

TEST_F(PausedGraphs, TakeTheirMemoryAlongWhenTheyAreDestroyed) {
  const Region region(name);
  Graph graph(stream, [&] { static_cast<void>(use_and_free(8 * kMiB, stream)); });
  graph.launch(stream);
  pause(name, Contents::drop);
  graph.destroy();
  EXPECT_EQ(pool().stats().paused_bytes, 0U);
  resume(name);
  EXPECT_EQ(pool().stats().reserved_bytes, 0U);
}

TEST_F(PausedGraphs, ShareTheirTemporariesWithinAGroup) {
  const Region region(name);
  const auto body = [&] {
    pool().share_graph_memory(stream, GraphGroup{1});
    static_cast<void>(use_and_free(8 * kMiB, stream));
  };
  const Graph first(stream, body);
  const Graph second(stream, body);
  pause(name, Contents::drop);
  EXPECT_EQ(pool().stats().paused_bytes, 8 * kMiB);
  resume(name);
  first.launch(stream);
  second.launch(stream);
}

TEST_F(PausedGraphs, APauseAndAResumeOnAnyThreadLeaveACaptureWhole) {
  void* block = filled_in_region(4 * kMiB, 3);
  void* plain = pool().allocate(512);
  for (const CUstreamCaptureMode mode : kCaptureModes) {
    for (const unsigned flags : {unsigned{CU_STREAM_DEFAULT}, unsigned{CU_STREAM_NON_BLOCKING}}) {
      CUstream captured = new_stream(flags);
      const auto body = [&] {
        sim::use(captured, plain, 512);
        pause_and_resume(Contents::keep);
        on_another_thread([&] { pause_and_resume(Contents::keep); });
      };
      const Graph graph(captured, body, mode);
      pool().trim_pinned();
    }
  }
  EXPECT_TRUE(is_filled(block, 4 * kMiB, 3));
}

}  // namespace
}  // namespace warmpool
