// Regions in the figures, snapshots and traces.
#include "formats/snapshot/file.hpp"
#include "formats/trace/trace.hpp"
#include "pause/fixture.hpp"
#include "trace/scratch_folder.hpp"

namespace warmpool {
namespace {

using RegionFigures = RegionTest;

TEST_F(RegionFigures, PausedBytesCountInNoOtherSize) {
  static_cast<void>(pool().allocate(2 * kMiB));
  pool().deallocate(in_region(16 * kMiB), stream);
  static_cast<void>(in_region(6 * kMiB));
  EXPECT_EQ(pool().stats().live_bytes, 8 * kMiB);
  pause(name, Contents::drop);
  Stats stats = pool().stats();
  EXPECT_EQ(stats.paused_bytes, 6 * kMiB);
  EXPECT_EQ(stats.live_blocks, 1U);
  EXPECT_EQ(stats.live_bytes, 2 * kMiB);
  EXPECT_EQ(stats.reserved_bytes, 2 * kMiB);
  EXPECT_EQ(stats.cached_bytes + stats.waiting_bytes + stats.graph_bytes, 0U);
  resume(name);
  stats = pool().stats();
  EXPECT_EQ(stats.paused_bytes, 0U);
  EXPECT_EQ(stats.live_blocks, 2U);
  EXPECT_EQ(stats.live_bytes, 8 * kMiB);
}

TEST_F(RegionFigures, ThePeakCountsOnlyWhatWasOnTheDeviceAtOnce) {
  static_cast<void>(pool().warm_up({.device_bytes = 256 * kMiB}));
  void* freed = in_region(20 * kMiB);
  static_cast<void>(in_region(20 * kMiB));
  pause(name, Contents::drop);
  pool().deallocate(freed, stream);
  void* turn = pool().allocate(50 * kMiB, stream);
  EXPECT_EQ(pool().stats().peak_live_bytes, 50 * kMiB);
  resume(name);
  EXPECT_EQ(pool().stats().peak_live_bytes, 70 * kMiB);
  pool().deallocate(turn, stream);
}

TEST_F(RegionFigures, PagesFromBeforeAWarmUpDoNotCountAsLater) {
  const Region region(name);
  static_cast<void>(pool().allocate(4 * kMiB));
  static_cast<void>(pool().warm_up({.copies = true}));
  EXPECT_EQ(pool().stats().driver_allocations_since_warm_up, 0U);
  pause(name, Contents::drop);
  EXPECT_NO_THROW(pool().warm_up({.copies = true}));
}

TEST_F(RegionFigures, ASnapshotHasTheBlocksOfARunningRegionAndTheContentsOfAPausedOne) {
  const ScratchFolder folder;
  const auto take = [&] {
    save_snapshot(folder.path() / "now.json");
    return read_snapshot(folder.path() / "now.json");
  };
  static_cast<void>(in_region(4 * kMiB));
  static_cast<void>(pool().allocate(2 * kMiB));
  EXPECT_EQ(take().pools.at(0).blocks.size(), 2U);
  pause(name, Contents::keep);
  const Snapshot paused = take();
  EXPECT_EQ(paused.pools.at(0).blocks.size(), 1U);
  EXPECT_EQ(paused.pools.at(0).stats.paused_bytes, 4 * kMiB);
  EXPECT_EQ(paused.pools.at(0).stats.reserved_bytes, 2 * kMiB);
  EXPECT_EQ(paused.labels.at(paused.pools.at(1).holders.at(0).label).tag, "paused/" + name);
}

TEST_F(RegionFigures, ATraceShowsAPauseAsFreesAndAResumeAsAllocations) {
  using Op = RecordedEvent::Op;
  const ScratchFolder folder;
  settings.record = folder.path() / "run.trace";
  void* freed = in_region(3 * kMiB);
  void* kept = in_region(5000);
  pause(name, Contents::drop);
  pool().deallocate(freed, stream);
  resume(name);
  pool().deallocate(kept, stream);
  recorder::finish();

  std::vector<std::pair<Op, Bytes>> calls;
  for (const RecordedEvent& event : read_recording(settings.record).events) {
    if (event.op == Op::allocate || event.op == Op::free) calls.emplace_back(event.op, event.bytes);
  }
  ASSERT_EQ(calls.size(), 6U);
  EXPECT_EQ(calls[2].second + calls[3].second, 3 * kMiB + 5000);
  EXPECT_EQ(calls[4], std::pair(Op::allocate, Bytes{5000}));
  EXPECT_EQ(calls[5], std::pair(Op::free, Bytes{5000}));
}

}  // namespace
}  // namespace warmpool
