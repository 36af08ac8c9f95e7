// The background thread.
#include <sys/wait.h>
#include <unistd.h>

#include "formats/snapshot/published.hpp"
#include "inspect/fixture.hpp"
#include "pool/graph.hpp"
#include "warm/profile.hpp"

namespace warmpool {
namespace {

namespace fs = std::filesystem;

class Publishing : public InspectTest {
 protected:
  Publishing() {
    settings.publish = true;
    settings.publish_folder = folder.path();
  }

  // The first pool of the only file, once it is as wanted.
  template <typename Condition>
  bool shows(Condition condition) {
    return eventually([&] {
      const std::vector<PublishedFile> files = read_published(folder.path());
      if (files.size() != 1 || files[0].snapshot.pools.empty()) return false;
      expect_parts_add_up(files[0].snapshot.pools[0]);
      return condition(files[0].snapshot.pools[0].stats);
    });
  }
  bool shows_live(Bytes bytes) {
    return shows([=](const Stats& stats) { return stats.live_bytes == bytes; });
  }

  void watch() {
    ASSERT_TRUE(shows([](const Stats& /*stats*/) { return true; }));
    watch_.emplace(std::vector{read_published(folder.path()).at(0).path});
  }

 private:
  std::optional<Watch> watch_;
};

// As the preload's pools are, which are paused around a reset.
class PublishingBesideResets : public Publishing {
 protected:
  PublishingBesideResets() { embedding.emplace(); }
};

// A reset may come at any time, and CUDA forbids a call during one.
TEST_P(Publishing, TheThreadOfALinkedPoolNeverCallsCuda) {
  use_and_free(16 * kMiB, stream);
  const std::uint64_t before = sim::calls("*");
  watch();
  EXPECT_TRUE(eventually([&] {
    return read_published(folder.path()).at(0).snapshot.pools.at(0).free_bytes.has_value();
  }));
  EXPECT_EQ(sim::calls("*"), before);
}

TEST_P(PublishingBesideResets, TheThreadCallsTheDriverOnlyWhileItsOwnFileIsWatched) {
  const Watch another({new_published_path(folder.path())});
  use_and_free(16 * kMiB, stream);
  const auto calls = [] {
    return std::array{sim::calls("cuEventQuery"), sim::calls("cuMemGetInfo"),
                      sim::calls("cuCtxGetId"), sim::calls("cuDevicePrimaryCtxGetState")};
  };
  const auto free_bytes = [&] {
    return read_published(folder.path()).at(0).snapshot.pools.at(0).free_bytes;
  };
  const auto before = calls();
  ASSERT_TRUE(shows([](const Stats& stats) { return stats.deallocations == 1; }));
  EXPECT_EQ(calls(), before);
  EXPECT_EQ(free_bytes(), std::nullopt);
  {
    const Watch own({read_published(folder.path()).at(0).path});
    EXPECT_TRUE(eventually([&] { return free_bytes().has_value(); }));
  }
  busy_block(kMiB, stream);
  EXPECT_TRUE(eventually([&] { return !free_bytes(); }));
}

TEST_P(Publishing, LastsFromTheFirstUseToTheDestructionOfThePool) {
  settings.set("publish-mode", "640");
  busy_block(kMiB, stream);
  ASSERT_TRUE(shows_live(kMiB));
  EXPECT_EQ(fs::status(read_published(folder.path()).at(0).path).permissions(), fs::perms{0640});
  busy_block(kMiB, stream);
  EXPECT_TRUE(shows_live(2 * kMiB));
  destroy_pool();
  EXPECT_TRUE(fs::is_empty(folder.path()));
}

TEST_P(Publishing, APoolThatDoesNotPublishIsLeftOut) {
  Settings quiet = settings;
  quiet.publish = false;
  Pool hidden(0, quiet);
  static_cast<void>(hidden.allocate(512));
  busy_block(kMiB, stream);
  ASSERT_TRUE(shows_live(kMiB));
  EXPECT_EQ(read_published(folder.path()).at(0).snapshot.pools.size(), 1U);
}

TEST_P(PublishingBesideResets, AnIdleProcessSeesItsFencesFinish) {
  use_and_free(16 * kMiB, stream);
  ASSERT_TRUE(shows([](const Stats& stats) { return stats.waiting_bytes == 16 * kMiB; }));
  sim::finish_all();
  watch();
  EXPECT_TRUE(shows([](const Stats& stats) { return stats.waiting_bytes == 0; }));
}

TEST_P(PublishingBesideResets, BreaksNoCaptureAndWaitsForNoKernel) {
  const std::uint64_t ticket = sim::hold(other);
  use_and_free(16 * kMiB, other);
  watch();
  const Graph graph(stream, [&] {
    const std::uint64_t queries = sim::calls("cuEventQuery");
    EXPECT_TRUE(eventually([&] { return sim::calls("cuEventQuery") > queries; }));
    busy_block(kMiB, stream);
    EXPECT_TRUE(shows_live(kMiB));
  });
  sim::release(ticket);
}

TEST_P(PublishingBesideResets, AnAllocationGoesOnWhileTheThreadIsHeldInTheDriver) {
  use_and_free(16 * kMiB, stream);
  std::atomic<bool> held = false;
  std::atomic<bool> allocated = false;
  std::atomic<int> outcome = 0;
  sim::on_call("cuEventQuery", [&] {
    if (!held.exchange(true)) outcome = eventually([&] { return allocated.load(); }) ? 1 : -1;
  });
  watch();
  EXPECT_TRUE(eventually([&] { return held.load(); }));
  busy_block(16 * kMiB, stream);
  allocated = true;
  EXPECT_TRUE(eventually([&] { return outcome != 0; }));
  EXPECT_EQ(outcome, 1);
  destroy_pool();
  sim::on_call("cuEventQuery", {});
}

TEST_P(PublishingBesideResets, AfterAResetItShowsNoBlocksAndMakesNoContext) {
  busy_block(kMiB, stream);
  use_and_free(16 * kMiB, stream);
  ASSERT_TRUE(shows_live(kMiB));
  watch();
  {
    // CUDA forbids a reset during another thread's call.
    detail::KindPools& pools = detail::LocalPool::of(pool()).pools;
    pools.halt();
    EXPECT_OK(cuDevicePrimaryCtxReset(0));
    pools.end_halt();
  }
  EXPECT_TRUE(shows_live(0));
  EXPECT_FALSE(sim::resources().context_active);
  static_cast<void>(pool().allocate(2 * kMiB));
  EXPECT_TRUE(shows_live(2 * kMiB));
}

TEST_P(PublishingBesideResets, APauseWaitsForTheThreadsDriverCall) {
  use_and_free(16 * kMiB, stream);
  std::atomic<int> step = 0;
  sim::on_call("cuEventQuery", [&] {
    step = 1;
    std::this_thread::sleep_for(std::chrono::milliseconds(200));
    step = 2;
  });
  watch();
  EXPECT_TRUE(eventually([&] { return step != 0; }));
  detail::LocalPool::of(pool()).pools.halt();
  EXPECT_EQ(step, 2);
  sim::on_call("cuEventQuery", {});
}

TEST_P(Publishing, AForkedChildsExitLeavesTheFileAlone) {
  busy_block(kMiB, stream);
  ASSERT_TRUE(shows_live(kMiB));
  const pid_t child = fork();
  if (child == 0) {
    destroy_pool();
    _exit(0);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  EXPECT_EQ(read_published(folder.path()).size(), 1U);
}

TEST_P(Publishing, FiguresAddUpWhileThreadsAllocateAndPoolsComeAndGo) {
  Pool& shared = pool();
  const auto work = [&](const std::stop_token& stop, bool own_pools) {
    enter_device(0);
    CUstream own = new_stream();
    for (unsigned i = 0; !stop.stop_requested(); ++i) {
      const Tag tag(std::to_string(i % 7));
      std::optional<Pool> brief;
      Pool& from = own_pools ? brief.emplace(0, settings) : shared;
      from.deallocate(from.allocate(kSizes[i % kSizes.size()], own), own);
    }
  };
  const std::array threads = {std::jthread(work, false), std::jthread(work, false),
                              std::jthread(work, true)};
  watch();
  EXPECT_TRUE(shows([](const Stats& stats) { return stats.allocations != 0; }));
  for (int i = 0; i < 30; ++i) EXPECT_FALSE(snapshot().pools.empty());
}

TEST_P(Publishing, AProfileIsSavedAsItGrowsButNeverOverALargerOne) {
  settings.publish = false;
  settings.save_profile = path("%p.json");
  const std::string file = path(std::to_string(getpid()) + ".json");
  const auto saved = [&] {
    return fs::exists(file) ? read_profile(file).needs[kDeviceRow].bytes : 0;
  };
  busy_block(16 * kMiB, stream);
  EXPECT_TRUE(eventually([&] { return saved() == 16 * kMiB; }));
  busy_block(16 * kMiB, stream);
  EXPECT_TRUE(eventually([&] { return saved() == 32 * kMiB; }));
  destroy_pool();
  busy_block(8 * kMiB, stream);
  detail::LocalPool::of(pool()).warmer.save_if_grown();
  EXPECT_EQ(saved(), 32 * kMiB);
}

ON_BOTH_BACKINGS(Publishing);
ON_BOTH_BACKINGS(PublishingBesideResets);

}  // namespace
}  // namespace warmpool
