// The workers' lives, warm-up, resets, forks and the exit.
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "trace/scratch_folder.hpp"
#include "transfer/fixture.hpp"

namespace warmpool {
namespace {

int workers() {
  int count = 0;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
    std::string name;
    std::ifstream(task.path() / "comm") >> name;
    if (name == "warmpool/copy") ++count;
  }
  return count;
}

WarmUp with_copies(Bytes pinned_bytes = 0) {
  WarmUp plan;
  plan.copies = true;
  plan.pinned_bytes = pinned_bytes;
  return plan;
}

using CopyLifetime = CopyTest;

TEST_F(CopyLifetime, WorkersStartWithTheFirstLargeCopyAndEndWithThePool) {
  round_trip(kSmall, stream);
  EXPECT_TRUE(eventually([] { return workers() == 0; }));
  round_trip(kLarge, stream);
  EXPECT_EQ(workers(), 3);
  destroy_pool();
  EXPECT_TRUE(eventually([] { return workers() == 0; }));
}

TEST_F(CopyLifetime, AfterWarmUpCopiesMakeNothingNew) {
  pool().warm_up(with_copies(4 * kMiB));
  EXPECT_TRUE(eventually([] { return workers() == 3; }));
  EXPECT_EQ(pool().stats().live_bytes, 0U);
  const auto made = [] { return sim::calls("cuMemHostRegister") + sim::calls("cuEventCreate"); };
  const auto before = made();
  void* own = pool().allocate_pinned(4 * kMiB);
  for (const Bytes bytes : {17 * kMiB, kLarge}) round_trip(bytes, stream);
  pool().deallocate_pinned(own);
  EXPECT_EQ(made(), before);
}

TEST_F(CopyLifetime, ManySmallCopiesLeaveTheWarmBlockWholeForALargeOne) {
  pool().warm_up(with_copies());
  const DeviceBytes device(16 * kMiB);
  Buffer8 host(16 * kMiB);
  const auto copy = [&](bool to_host, Bytes bytes) {
    to_host ? pool().copy_to_host(host.data(), device.at(), bytes, stream)
            : pool().copy_to_device(device.at(), host.data(), bytes, stream);
  };
  for (const bool to_host : {true, false}) {
    for (int round = 0; round < 12; ++round) {
      for (int i = 0; i < 40 + round; ++i) copy(to_host, to_host ? kMiB : 2 * kMiB);
      copy(to_host, host.size());
    }
    EXPECT_EQ(pool().pinned_stats().driver_allocations_since_warm_up, 0U) << to_host;
  }
}

TEST_F(CopyLifetime, ARepeatedWarmUpPinsNoMore) {
  pool().warm_up(with_copies());
  const Bytes reserved = pool().pinned_stats().reserved_bytes;
  pool().warm_up(with_copies());
  EXPECT_EQ(pool().pinned_stats().reserved_bytes, reserved);
}

TEST_F(CopyLifetime, AProfileDoesNotGrowByTheStagingWithEachRun) {
  const ScratchFolder folder;
  WarmUp plan = with_copies();
  pool().warm_up(plan);
  const Bytes reserved = pool().pinned_stats().reserved_bytes;
  plan.profile = folder.path() / "profile";
  pool().save_profile(plan.profile);
  destroy_pool();
  EXPECT_TRUE(pool().warm_up(plan).used_profile);
  EXPECT_EQ(pool().pinned_stats().reserved_bytes, reserved);
}

TEST_F(CopyLifetime, WarmUpDoesWithThePinnedMemoryThatItMayHave) {
  for (const Bytes limit : {4 * kKiB, 3 * kMiB}) {
    pool().set_pinned_limit(limit);
    pool().warm_up(with_copies());
    round_trip(kLarge, stream);
    EXPECT_LE(pool().pinned_stats().reserved_bytes, limit);
  }
}

TEST_F(CopyLifetime, CopiesWorkAfterAResetButNotOnAnEndedAttachment) {
  const Attachment attached = pool().attach(stream);
  round_trip(kLarge, stream);
  EXPECT_OK(cuDevicePrimaryCtxReset(0));
  enter_device(0);
  round_trip(kLarge, new_stream());
  const DeviceBytes device(1);
  const char byte = 0;
  EXPECT_REFUSED(pool().copy_to_device(device.at(), &byte, 1, attached), "a device reset");
}

TEST_F(CopyLifetime, AForkedChildCannotCopyAndJoinsNobody) {
  const DeviceBytes device(kLarge);
  Buffer8 host(kLarge);
  round_trip(host, device, stream);
  const pid_t child = fork();
  if (child == 0) {
    alarm(20);
    bool refused = false;
    try {
      pool().copy_to_device(device.at(), host.data(), kLarge, stream);
    } catch (const Error&) {
      refused = true;
    }
    destroy_pool();
    std::_Exit(refused && take_violations().empty() ? 0 : 1);
  }
  int status = -1;
  EXPECT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0);
  round_trip(host, device, stream);
}

[[noreturn]] void copy_and_exit() {
  setenv("WARMPOOL_DRIVER", "sim", 1);
  setenv("WARMPOOL_COPY_THREADS", "4", 1);
  static Pool destroyed_at_exit;
  const Buffer8 host(kLarge);
  for (Pool* pool : {&destroyed_at_exit, &default_pool()}) {
    pool->copy_to_device(pool->allocate(kLarge), host.data(), kLarge, nullptr);
  }
  std::exit(workers() == 6 ? 0 : 1);
}

TEST(CopyDeathTest, AProcessExitsWithItsWorkersRunning) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(copy_and_exit(), testing::ExitedWithCode(0),
              testing::Matcher<const std::string&>(testing::Not(HasSubstr("violation"))));
}

}  // namespace
}  // namespace warmpool
