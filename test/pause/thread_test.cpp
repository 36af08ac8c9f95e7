// Other threads' calls while a region changes.
#include <atomic>
#include <thread>

#include "pause/fixture.hpp"

namespace warmpool {
namespace {

using RegionThreads = RegionTest;

TEST_F(RegionThreads, APauseThatWaitsHoldsUpNeitherFreesNorThePool) {
  void* freed = in_region(4 * kMiB);
  void* kept = filled_in_region(4 * kMiB, 1);
  earn_lease(other);
  const Stall stall(stream);
  std::future<void> pausing = start([&] { pause(name, Contents::keep); });
  await_blocked(1);
  EXPECT_REFUSED(in_region(512), "it is being paused");
  EXPECT_REFUSED(pause(name, Contents::drop), "being paused by another call");
  EXPECT_REFUSED(resume(name), "being paused by another call");
  pool().deallocate(freed, stream);
  pool().deallocate(pool().allocate(512, other), other);
  EXPECT_EQ(pool().stats().paused_bytes, 0U);
  stall.release();
  pausing.get();
  EXPECT_EQ(pool().stats().paused_bytes, 4 * kMiB);
  resume(name);
  EXPECT_TRUE(is_filled(kept, 4 * kMiB, 1));
}

TEST_F(RegionThreads, APauseWaitsForAnAllocationThatIsUnderWay) {
  static_cast<void>(in_region(512));
  std::future<void> pausing;
  // The allocation is held at a driver call that it makes with no lock held.
  sim::on_call("cuStreamGetId", [&] {
    if (pausing.valid() || NamedRegion::current() == nullptr) return;
    NamedRegion& region = *NamedRegion::current();
    const std::uint64_t waits = sim::calls("cuMemFree");
    pausing = start([&] { pause(name, Contents::drop); });
    EXPECT_TRUE(eventually(
        [&] { return NamedRegion::Visit(region).state() != NamedRegion::State::running; }));
    // No result depends on this delay, but without it a pause that did not wait might go unseen.
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
    EXPECT_EQ(sim::calls("cuMemFree"), waits);
  });
  {
    const Region region(name);
    static_cast<void>(pool().allocate(8 * kMiB, Alignment(1024), stream));
  }
  sim::on_call("cuStreamGetId", {});
  pausing.get();
  EXPECT_EQ(pool().stats().paused_bytes, 8 * kMiB + 512);
  EXPECT_EQ(pool().stats().reserved_bytes, 0U);
}

TEST_F(RegionThreads, ATrimTakesNoPageFromUnderTheCopies) {
  for (const char* copy : {"cuMemcpyDtoHAsync", "cuMemcpyHtoDAsync"}) {
    void* block = in_region(8 * kMiB);
    sim::on_call(copy, [&] {
      on_another_thread([&] {
        pool().deallocate(std::exchange(block, nullptr), other);
        pool().trim();
      });
    });
    pause_and_resume(Contents::keep);
    sim::on_call(copy, {});
    EXPECT_EQ(block, nullptr);
    pool().trim();
    EXPECT_EQ(pool().stats().reserved_bytes, 0U);
  }
}

TEST_F(RegionThreads, AllocationsThatRaceWithPausesSucceedOrAreRefused) {
  void* kept = filled_in_region(kMiB, 8);
  std::atomic<bool> done = false;
  std::atomic<int> served = 0;
  const auto work = [&] {
    const Region region(name);
    CUstream own = new_stream();
    for (std::size_t i = 0; !done; ++i) {
      try {
        void* block = pool().allocate(kSizes.at(i % 3) * 8, own);
        ++served;
        if (i % 8 == 0) pool().trim();
        pool().deallocate(block, own);
      } catch (const Error& error) {
        ASSERT_THAT(error.what(), HasSubstr("resume it first"));
      }
      std::this_thread::yield();
    }
  };
  std::array workers{start(work), start(work)};
  for (int round = 0; round < 20; ++round) {
    const int before = served;
    EXPECT_TRUE(eventually([&] { return served > before; }));
    EXPECT_NO_THROW(pause(name, Contents::keep));
    EXPECT_EQ(pool().stats().reserved_bytes, 0U);
    pool().trim_pinned();
    EXPECT_NO_THROW(resume(name));
  }
  done = true;
  for (std::future<void>& worker : workers) worker.get();
  EXPECT_TRUE(is_filled(kept, kMiB, 8));
  EXPECT_EQ(pool().stats().live_bytes, kMiB);
}

TEST_F(RegionThreads, APoolIsNotDestroyedUnderAPause) {
  auto second = std::make_unique<Pool>(0, settings);
  {
    const Region region(name);
    static_cast<void>(second->allocate(4 * kMiB));
  }
  std::future<void> destroying;
  sim::on_call("cuMemcpyDtoHAsync", [&] {
    destroying = start([&] { second.reset(); });
    // No result depends on this delay, but without it an early destruction might go unseen.
    EXPECT_EQ(destroying.wait_for(std::chrono::milliseconds(200)), std::future_status::timeout);
  });
  pause(name, Contents::keep);
  sim::on_call("cuMemcpyDtoHAsync", {});
  destroying.get();
  resume(name);
}

}  // namespace
}  // namespace warmpool
