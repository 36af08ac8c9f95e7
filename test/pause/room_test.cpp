// Regions and the rest of the pool under one limit, and changes that fail.
#include "pause/fixture.hpp"

namespace warmpool {
namespace {

using RoomForRegions = RegionTest;

TEST_F(RoomForRegions, TheLimitCoversThemAndAPauseMakesRoom) {
  settings.limit = 64 * kMiB;
  static_cast<void>(in_region(40 * kMiB));
  EXPECT_OUT_OF_MEMORY(pool().allocate(40 * kMiB), "40.0 MiB of the pool is in regions");
  pause(name, Contents::drop);
  pool().deallocate(pool().allocate(60 * kMiB));
  resume(name);
  EXPECT_OUT_OF_MEMORY(in_region(40 * kMiB), "the block was for the region");
  EXPECT_LE(pool().stats().peak_reserved_bytes, 64 * kMiB);
}

TEST_F(RoomForRegions, FreeMemoryPassesBetweenThemAndThePool) {
  boot({.device_bytes = 128 * kMiB});
  const std::string second = name + " 2";
  for (int round = 0; round < 2; ++round) {
    for (const std::string& where : {name, std::string(), second}) {
      const Region region(where);
      static_cast<void>(use_and_free(100 * kMiB, stream));
    }
  }
  EXPECT_EQ(pool().stats().failed_allocations, 0U);
}

TEST_F(RoomForRegions, ALimitThatIsSetLaterTrimsThemAndHoldsForNewOnes) {
  pool().deallocate(in_region(64 * kMiB), stream);
  pool().set_limit(16 * kMiB);
  EXPECT_LE(pool().stats().reserved_bytes, 16 * kMiB);
  EXPECT_THROW(in_region(32 * kMiB), OutOfMemory);
  const Region later(name + " 2");
  EXPECT_THROW(busy_block(32 * kMiB, stream), OutOfMemory);
  pool().set_limit(std::nullopt);
  static_cast<void>(busy_block(32 * kMiB, stream));
}

TEST_F(RoomForRegions, AResumeThatDoesNotFitFailsWholeAndLosesNothing) {
  boot({.device_bytes = 128 * kMiB});
  void* block = filled_in_region(48 * kMiB, 9);
  pause(name, Contents::keep);
  void* in_the_way = busy_block(100 * kMiB, stream);
  const Bytes before = on_device();
  EXPECT_OUT_OF_MEMORY(resume(name), "it needs 48.0 MiB, and the device has");
  EXPECT_EQ(on_device(), before);
  EXPECT_EQ(pool().stats().paused_bytes, 48 * kMiB);
  EXPECT_REFUSED(in_region(512), "it is paused");

  pool().deallocate(in_the_way, stream);  // It stays in the pool, with its work pending.
  pool().set_limit(32 * kMiB);
  EXPECT_OUT_OF_MEMORY(resume(name), "the limit leaves");
  pool().set_limit(std::nullopt);
  static_cast<void>(use_and_free(100 * kMiB, stream));
  resume(name);
  EXPECT_TRUE(is_filled(block, 48 * kMiB, 9));
}

TEST_F(RoomForRegions, AResumeFailsOnEveryDeviceIfItDoesNotFitOnOne) {
  settings.limit = 64 * kMiB;
  void* here = filled_in_region(8 * kMiB, 4);
  {
    Pool second(1, settings);
    void* there = [&] {
      const Region region(name);
      return second.allocate(40 * kMiB);
    }();
    pause(name, Contents::keep);
    EXPECT_EQ(second.stats().paused_bytes, 40 * kMiB);
    void* in_the_way = second.allocate(40 * kMiB);
    EXPECT_OUT_OF_MEMORY(resume(name), "on device 1");
    EXPECT_EQ(pool().stats().reserved_bytes, 0U);
    second.deallocate(in_the_way);
    resume(name);
    EXPECT_TRUE(second.owns(there));
    EXPECT_EQ(second.stats().live_bytes, 40 * kMiB);
  }
  EXPECT_TRUE(is_filled(here, 8 * kMiB, 4));
}

TEST_F(RoomForRegions, ContentsThatDoNotFitInPinnedMemoryLeaveTheRegionRunning) {
  settings.pinned_limit = 4 * kMiB;
  void* block = filled_in_region(8 * kMiB, 6);
  EXPECT_OUT_OF_MEMORY(pause(name, Contents::keep), "do not fit in pinned memory");
  EXPECT_TRUE(is_filled(block, 8 * kMiB, 6));
  pool().deallocate(in_region(8 * kMiB), stream);
  EXPECT_EQ(pool().trim(), 8 * kMiB);
  pause(name, Contents::drop);
}

TEST_F(RoomForRegions, SavedContentsAndOtherPinnedMemoryMakeRoomForEachOther) {
  settings.pinned_limit = 40 * kMiB;
  static_cast<void>(in_region(16 * kMiB));
  for (int round = 0; round < 2; ++round) {
    pause_and_resume(Contents::keep);
    pool().deallocate_pinned(pool().allocate_pinned(16 * kMiB, CU_MEMHOSTALLOC_WRITECOMBINED));
    pool().deallocate_pinned(pool().allocate_pinned(18 * kMiB));
    pool().deallocate_pinned(pool().allocate_pinned(36 * kMiB));
  }
  EXPECT_EQ(pool().pinned_stats().failed_allocations, 0U);
}

TEST_F(RoomForRegions, TheOutOfMemoryCallbackMayPauseOne) {
  settings.limit = 64 * kMiB;
  static_cast<void>(in_region(40 * kMiB));
  pool().on_out_of_memory([&](const Shortage& /*shortage*/) {
    pause(name, Contents::drop);
    return true;
  });
  pool().deallocate(pool().allocate(40 * kMiB));
  resume(name);
  EXPECT_REFUSED(in_region(40 * kMiB), "it is paused");
}

TEST_F(RoomForRegions, AFailureOfAnyDriverCallLosesNothing) {
  void* large = filled_in_region(6 * kMiB, 1);
  void* small = filled_in_region(512, 2);
  pause_and_resume(Contents::keep);
  // Each call of a change fails in turn, until a change ends before its failure is due.
  const auto change_despite_failures = [&](const auto& change, const auto& undo) {
    for (int skip = 0;; ++skip) {
      SCOPED_TRACE(skip);
      const std::uint64_t before = sim::calls("*");
      sim::fail("*", CUDA_ERROR_UNKNOWN, skip);
      bool failed = false;
      try {
        change();
      } catch (const Error&) {
        failed = true;
      }
      const bool was_due = sim::calls("*") - before > static_cast<std::uint64_t>(skip);
      sim::stop_failing();
      enter_device(0);
      if (!was_due) return;
      if (!failed) undo();
    }
  };
  const auto keep = [&] { pause(name, Contents::keep); };
  const auto go_on = [&] { resume(name); };
  change_despite_failures(keep, go_on);
  change_despite_failures(go_on, keep);
  EXPECT_TRUE(is_filled(large, 6 * kMiB, 1));
  EXPECT_TRUE(is_filled(small, 512, 2));
  EXPECT_EQ(pool().stats().reserved_bytes, 8 * kMiB);
}

}  // namespace
}  // namespace warmpool
