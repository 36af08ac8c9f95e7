// Calls that cannot be served, forks and resets.
#include <sys/wait.h>
#include <unistd.h>

#include "pause/fixture.hpp"
#include "warmpool/warmpool.h"

namespace warmpool {
namespace {

using RegionMisuse = RegionTest;

TEST_F(RegionMisuse, AnUnknownNameIsRefusedWithTheKnownOnes) {
  const Region region("kv\x1b");
  EXPECT_REFUSED(pause("kw", Contents::drop),
                 "there is no region \"kw\"\n  there are: \"kv\\x1b\"");
  EXPECT_REFUSED(resume("kw"), "there is no region");
  EXPECT_REFUSED(pause("", Contents::drop), "there is no region");
  EXPECT_REFUSED(Region(std::string_view("a\0b", 3)), "null character");
}

TEST_F(RegionMisuse, ASecondPauseOrResumeChangesNothing) {
  void* block = filled_in_region(kMiB, 1);
  EXPECT_REFUSED(resume(name), "it is not paused");
  pause(name, Contents::keep);
  EXPECT_REFUSED(pause(name, Contents::drop), "it is paused already");
  resume(name);
  EXPECT_TRUE(is_filled(block, kMiB, 1));
}

TEST_F(RegionMisuse, APausedRegionRefusesAllocationsEvenOfCachedSizes) {
  const Region region(name);
  earn_lease(stream);
  void* neighbour = pool().allocate(512, stream);
  pause(name, Contents::drop);
  pool().deallocate(neighbour, stream);
  EXPECT_REFUSED(pool().allocate(512, stream), "it is paused\n  resume it first");
  EXPECT_REFUSED(pool().try_allocate(512, stream), "it is paused");
  EXPECT_REFUSED(pool().allocate(kGiB), "it is paused");
  EXPECT_EQ(pool().allocate(512, std::nothrow), nullptr);
  EXPECT_EQ(pool().stats().reserved_bytes, 0U);
}

TEST_F(RegionMisuse, AnEmptyRegionPausesWithoutTheDriver) {
  const Region region(name);
  const std::uint64_t before = sim::calls("*");
  pause(name, Contents::keep);
  EXPECT_EQ(sim::calls("*"), before);
  EXPECT_REFUSED(pool().allocate(512), "it is paused");
  resume(name);
  static_cast<void>(busy_block(512, stream));
}

TEST_F(RegionMisuse, AnExportedBlockStopsAPauseAndAPausedOneIsNotExported) {
  void* exported = in_region(kMiB);
  void* block = filled_in_region(kMiB, 1);
  static_cast<void>(pool().export_block(exported));
  EXPECT_REFUSED(pause(name, Contents::drop), "is exported");
  pool().deallocate(exported);
  EXPECT_TRUE(is_filled(block, kMiB, 1));
  pause(name, Contents::drop);
  EXPECT_REFUSED(pool().export_block(block), "it is paused");
}

TEST_F(RegionMisuse, TheWholeBackingRefusesARegionAndSaysWhy) {
  settings.backing = Backing::whole;
  EXPECT_REFUSED(in_region(512), "has the whole one, because the settings name it");
  EXPECT_REFUSED(in_region(512), "if no block of the pool goes to MPI, UCX or NCCL");
  static_cast<void>(use_and_free(512, stream));
  destroy_pool();
  settings.check = true;
  EXPECT_REFUSED(in_region(512), "WARMPOOL_CHECK");
}

TEST_F(RegionMisuse, APointerIntoABlockOfARegionIsExplained) {
  auto* block = static_cast<char*>(in_region(4096));
  EXPECT_REFUSED(pool().deallocate(block + 512), "into the block");
}

TEST_F(RegionMisuse, TheCCallsNestAndCheckTheirArguments) {
  EXPECT_EQ(warmpool_pop_region(), CUDA_ERROR_INVALID_VALUE);
  EXPECT_THAT(warmpool_last_error(), HasSubstr("cannot pop a region"));
  EXPECT_EQ(warmpool_push_region(nullptr), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(warmpool_pause(nullptr, 1), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(warmpool_resume(nullptr), CUDA_ERROR_INVALID_VALUE);
  EXPECT_OK(warmpool_push_region(name.c_str()));
  EXPECT_OK(warmpool_push_region(""));
  static_cast<void>(pool().allocate(512));
  EXPECT_OK(warmpool_pop_region());
  static_cast<void>(pool().allocate(1024));
  EXPECT_OK(warmpool_pop_region());
  static_cast<void>(pool().allocate(2048));
  EXPECT_NE(warmpool_pop_region(), 0);
  on_another_thread([&] {
    EXPECT_OK(warmpool_push_region(name.c_str()));  // The thread ends without a pop.
    static_cast<void>(pool().allocate(4096));
  });
  for (const int keep : {0, 2}) {
    EXPECT_OK(warmpool_pause(name.c_str(), keep));
    EXPECT_EQ(pool().stats().paused_bytes, 1024U + 4096);
    EXPECT_EQ(pool().pinned_stats().live_bytes != 0, keep != 0);
    EXPECT_OK(warmpool_resume(name.c_str()));
  }
}

template <typename Body>
bool holds_in_a_child(Body body) {
  const pid_t child = fork();
  if (child == 0) _exit(body() ? 0 : 1);
  int status = -1;
  return waitpid(child, &status, 0) == child && status == 0;
}

TEST_F(RegionMisuse, AProcessHasSoManyNamesAndNoMore) {
  EXPECT_TRUE(holds_in_a_child([] {
    int made = 0;
    while (made < 300 && warmpool_push_region(std::to_string(made).c_str()) == 0) ++made;
    return made > 0 && made <= 256 && warmpool_push_region("0") == 0 &&
           std::string(warmpool_last_error()).find("at most 256") != std::string::npos;
  }));
}

TEST_F(RegionMisuse, AForkedChildChangesNothing) {
  void* block = filled_in_region(kMiB, 1);
  pause(name, Contents::keep);
  EXPECT_TRUE(holds_in_a_child([&] {
    pool().deallocate(block, stream);
    return warmpool_resume(name.c_str()) != 0 && warmpool_pause(name.c_str(), 0) != 0 &&
           std::string(warmpool_last_error()).find("fork") != std::string::npos;
  }));
  resume(name);
  EXPECT_TRUE(is_filled(block, kMiB, 1));
}

TEST_F(RegionMisuse, AChildThatIsForkedInAPauseHoldsNoneOfTheSavedContents) {
  warmpool_host_share_with_children();
  static_cast<void>(in_region(8 * kMiB));
  pause(name, Contents::keep);
  std::array<int, 2> life{};
  ASSERT_EQ(pipe(life.data()), 0);
  const pid_t child = fork();
  char byte = 0;
  if (child == 0) _exit(read(life[0], &byte, 1) == 1 ? 0 : 1);
  resume(name);
  EXPECT_EQ(pool().trim_pinned(), 8 * kMiB);
  EXPECT_EQ(write(life[1], &byte, 1), 1);
  EXPECT_EQ(waitpid(child, nullptr, 0), child);
  for (const int end : life) ::close(end);
}

using RegionReset = RegionTest;

TEST_F(RegionReset, TakesThePagesOfARunningRegionWithThePools) {
  void* block = in_region(64 * kMiB);
  reset_device();
  static_cast<void>(use_and_free(512, stream));
  EXPECT_LT(on_device(), 16 * kMiB);
  EXPECT_REFUSED(pool().deallocate(block), "before a device reset");
  void* fresh = filled_in_region(kMiB, 2);
  pause_and_resume(Contents::keep);
  EXPECT_TRUE(is_filled(fresh, kMiB, 2));
}

TEST_F(RegionReset, LeavesAPausedRegionEmpty) {
  settings.log_level = LogLevel::warn;
  void* block = in_region(4 * kMiB);
  pause(name, Contents::keep);
  reset_device();
  void* pinned = pool().allocate_pinned(4 * kMiB);
  testing::internal::CaptureStderr();
  resume(name);
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");  // It has not freed the lost contents.
  EXPECT_TRUE(pool().owns_pinned(pinned));
  EXPECT_EQ(pool().stats().reserved_bytes + pool().stats().paused_bytes, 0U);
  EXPECT_REFUSED(pool().deallocate(block), "before a device reset");
  static_cast<void>(in_region(kMiB));
}

}  // namespace
}  // namespace warmpool
