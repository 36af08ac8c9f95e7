// What a running pool keeps for the diagnosis.
#include <sys/prctl.h>

#include "formats/trace/trace.hpp"
#include "inspect/fixture.hpp"
#include "inspect/snapshot/situation.hpp"
#include "record/retry.hpp"

namespace warmpool {
namespace {

class Diagnosed : public InspectTest {
 protected:
  std::string error_of(Bytes bytes) {
    try {
      pool().deallocate(pool().allocate(bytes, stream), stream);
    } catch (const OutOfMemory& error) {
      return error.what();
    }
    return {};
  }
};

TEST_P(Diagnosed, ALeakThatNobodyWatchedLeadsTheErrorAndTheSnapshot) {
  settings.publish = true;
  settings.publish_folder = folder.path();
  const Tag tag("kv-cache");
  // The leak follows the clock, so that it is steady however seldom this thread runs.
  const Stopwatch age;
  Bytes leaked = 0;
  std::string error;
  while (error.find("keeps growing") == std::string::npos && leaked < 40 * kGiB) {
    pool().set_limit(std::nullopt);
    for (; leaked < age.nanoseconds() / 5; leaked += 16 * kMiB) busy_block(16 * kMiB, stream);
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
    if (snapshot().pools.at(0).growing.empty()) continue;
    pool().set_limit(pool().stats().reserved_bytes);
    error = error_of(64 * kMiB);
  }
  EXPECT_THAT(error, HasSubstr(R"(on device 0: the tag "kv-cache" keeps growing)"));
  EXPECT_THAT(error, testing::Not(HasSubstr("\n  raise")));

  const Snapshot full = snapshot();
  EXPECT_EQ(diagnose(full, full.pools.at(0)).cause, diagnosis::Cause::leak);
  EXPECT_EQ(full.pools[0].growing.at(0).label.tag, "kv-cache");
}

TEST(HolderWatch, GrowthAtAFailureLastsUntilTheMemoryIsFreed) {
  HolderWatch watch;
  const LabelId leak = labels::of_tag("leak");
  std::uint64_t now = 0;
  const auto see = [&](Bytes bytes) {
    Census census;
    census.by_label = {{leak, {bytes, 1}}, {labels::of_tag("weights"), {kGiB, 1}}};
    watch.note(census, now += 250'000'000);
  };
  for (Bytes bytes = 0; bytes < kGiB; bytes += 16 * kMiB) see(bytes);
  watch.note_failure();
  for (int round = 0; round < 400; ++round) see(kGiB);
  ASSERT_EQ(watch.growing().size(), 1U);
  EXPECT_NEAR(watch.growing()[0].growth->bytes_per_second(), 64 * kMiB, 4 * kMiB);
  see(kMiB);
  EXPECT_TRUE(watch.growing().empty());
}

TEST_P(Diagnosed, AShortageThatWillBeRetriedIsNotCountedRecordedOrSaved) {
  settings.limit = 64 * kMiB;
  settings.snapshot_on_oom = path("oom.json");
  settings.record = path("run.trace");
  pool().deallocate(pool().allocate(kMiB));
  retry::set_source([]() noexcept { return true; });
  EXPECT_THAT(error_of(kGiB), HasSubstr("the limit is 64.0 MiB"));
  EXPECT_FALSE(std::filesystem::exists(path("oom.json")));
  const Snapshot cured = snapshot();
  EXPECT_EQ(cured.pools.at(0).stats.failed_allocations, 0U);
  EXPECT_EQ(diagnose(cured, cured.pools[0]).cause, diagnosis::Cause::none);

  retry::set_source(nullptr);
  EXPECT_THAT(error_of(kGiB), HasSubstr("a snapshot is saved"));
  EXPECT_EQ(pool().stats().failed_allocations, 1U);
  recorder::finish();
  EXPECT_EQ(std::ranges::count(read_recording(path("run.trace")).events, RecordedEvent::Op::failure,
                               &RecordedEvent::op),
            1);
}

TEST_P(Diagnosed, AnotherPoolThatFillsTheDeviceIsNamed) {
  Pool greedy(0, settings);
  static_cast<void>(greedy.allocate(60 * kGiB));
  EXPECT_THAT(error_of(30 * kGiB), HasSubstr("other pools and trim them: they hold 60.0 GiB"));
}

using DiagnosedRegion = PoolTest;

TEST_F(DiagnosedRegion, ItsBlocksAreThePoolsOwn) {
  {
    const Region region("weights");
    const Tag tag("weights");
    static_cast<void>(pool().allocate(60 * kGiB));
  }
  EXPECT_OUT_OF_MEMORY(pool().allocate(30 * kGiB), "the job is too large");
  EXPECT_OUT_OF_MEMORY(pool().allocate(30 * kGiB), R"(60.0 GiB in 1 block tagged "weights")");
}

TEST_P(Diagnosed, ATraceNamesTheGpuItsStreamsAndItsThreadsAsASnapshotDoes) {
  settings.record = path("run.trace");
  prctl(PR_SET_NAME, "loader");
  busy_block(kMiB, stream);
  const PoolSnapshot seen = snapshot().pools.at(0);
  recorder::finish();
  const Recording run = read_recording(path("run.trace"));
  EXPECT_EQ(seen.device_uuid, "GPU-77617200-706f-6f6c-2d73-696d2d677075");
  EXPECT_EQ(seen.device_bus_id, "0000FFFE:01:1F.0");
  EXPECT_EQ(run.pools.at(0).device_uuid, seen.device_uuid);
  EXPECT_EQ(run.pools[0].device_bus_id, seen.device_bus_id);
  EXPECT_THAT(run.thread_names, testing::ElementsAre("loader"));
  EXPECT_THAT(run.stream_names, testing::ElementsAre(seen.streams.at(0).name));
}

ON_BOTH_BACKINGS(Diagnosed);

}  // namespace
}  // namespace warmpool
