// The snapshots and traces that the settings ask for.
#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/files.hpp"
#include "base/paths.hpp"
#include "formats/trace/trace.hpp"
#include "inspect/fixture.hpp"

namespace warmpool {
namespace {

namespace fs = std::filesystem;
using Op = RecordedEvent::Op;
using testing::ElementsAre;
using testing::Pair;

class Files : public InspectTest {
 protected:
  Files() {
    settings.limit = 64 * kMiB;
    setenv("TMPDIR", folder.path().c_str(), 1);
  }
  ~Files() override { unsetenv("TMPDIR"); }

  std::string shortage() {
    try {
      static_cast<void>(pool().allocate(kGiB, stream));
    } catch (const OutOfMemory& error) {
      return error.what();
    }
    return {};
  }

  const std::string pid = std::to_string(getpid());
  const fs::path automatic = folder.path() / ("warmpool-" + std::to_string(geteuid()));
};

TEST(Paths, OnlyTheThreeSequencesAreExpanded) {
  EXPECT_EQ(paths::expand("%h/%p-%%p-100%-%"),
            paths::host_name() + "/" + std::to_string(getpid()) + "-%p-100%-%");
}

TEST(Paths, APercentSignInTheWorkingFolderStays) {
  const ScratchFolder folder;
  const fs::path before = fs::current_path();
  fs::create_directory(folder.path() / "50%p");
  fs::current_path(folder.path() / "50%p");
  EXPECT_EQ(paths::expand(paths::absolute("a%%")), fs::current_path() / "a%");
  fs::current_path(before);
}

TEST(Paths, AClaimTakesAnEarlierRunsFileButNotOneOfThisRun) {
  const ScratchFolder folder;
  const fs::path old = folder.write("old.json", "x");
  fs::last_write_time(old, fs::last_write_time(old) - std::chrono::hours(1));
  EXPECT_EQ(paths::claim(old), old);
  EXPECT_EQ(paths::claim(old), old);
  // By another name, as another process would come to it.
  EXPECT_EQ(paths::claim(folder.path() / "./old.json"),
            folder.path() / ("./old." + std::to_string(getpid()) + ".json"));
  EXPECT_EQ(folder.read("old.json"), "x");
}

TEST_P(Files, ASnapshotNeedsNoPoolAndItsFailureNamesTheFile) {
  EXPECT_TRUE(snapshot().pools.empty());
  EXPECT_REFUSED(save_snapshot(path("no/such.json")), "no/such.json: No such file");
}

TEST_P(Files, ThePoolsDestructionSavesWhatWasStillLive) {
  settings.snapshot_at_exit = path("end-%p.json");
  const Tag tag("leak");
  busy_block(kMiB, stream);
  destroy_pool();
  const Snapshot end = read_snapshot(path("end-" + pid + ".json"));
  EXPECT_EQ(end.reason, "exit");
  EXPECT_THAT(by_tag(end), ElementsAre(Pair("leak", kMiB)));
}

TEST_P(Files, TheErrorNamesItsSnapshotWhichTheNextDoesNotWriteAgain) {
  settings.snapshot_on_oom = path("oom.json");
  settings.publish = true;
  settings.publish_folder = folder.path();
  const Tag tag("hog");
  busy_block(32 * kMiB, stream);
  const std::string error = shortage();
  const std::string next = shortage();
  EXPECT_THAT(error, HasSubstr("`warmpool stats " + pid + "`"));
  EXPECT_THAT(error, HasSubstr("a snapshot is saved: `warmpool stats '" + path("oom.json") + "'`"));
  EXPECT_THAT(next, HasSubstr("a snapshot of an earlier shortage"));
  const Snapshot saved = read_snapshot(path("oom.json"));
  EXPECT_EQ(saved.reason, "out-of-memory");
  EXPECT_THAT(saved.error, HasSubstr("cannot allocate 1.0 GiB"));
  EXPECT_EQ(saved.pools.at(0).stats.failed_allocations, 1U);
  EXPECT_THAT(by_tag(saved), ElementsAre(Pair("hog", 32 * kMiB)));
}

TEST_P(Files, ByDefaultAShortageIsSavedInAPrivateFolderThatKeepsTheNewest) {
  settings.snapshot_on_oom = Settings().snapshot_on_oom;
  fs::create_directory(automatic);
  fs::permissions(automatic, fs::perms::owner_all);
  for (int i = 1; i <= 20; ++i) {
    const fs::path old = folder.write(automatic.filename() / ("oom-" + std::to_string(i)), "x");
    fs::last_write_time(old, fs::last_write_time(old) - std::chrono::hours(i));
  }
  const fs::path file = automatic / ("oom-" + paths::host_name() + "-" + pid + ".json");
  EXPECT_THAT(shortage(), HasSubstr(file));
  EXPECT_TRUE(is_snapshot(file));
  EXPECT_TRUE(fs::exists(automatic / "oom-15"));
  EXPECT_FALSE(fs::exists(automatic / "oom-16"));
}

TEST_P(Files, AFolderThatOthersCanReadGetsNoSnapshot) {
  settings.snapshot_on_oom = "auto";
  fs::create_directory(automatic);
  fs::permissions(automatic, fs::perms::all);
  EXPECT_THAT(shortage(), HasSubstr("is not a private folder"));
  EXPECT_TRUE(fs::is_empty(automatic));
}

TEST_P(Files, ALimitOnFileSizesFailsTheSnapshotAndNotTheProgram) {
  settings.snapshot_on_oom = "auto";
  rlimit before{};
  getrlimit(RLIMIT_FSIZE, &before);
  const rlimit tiny{16, before.rlim_max};
  setrlimit(RLIMIT_FSIZE, &tiny);
  const std::string error = shortage();
  setrlimit(RLIMIT_FSIZE, &before);
  EXPECT_THAT(error, HasSubstr("File too large"));
}

TEST(ReplaceFile, APipeGetsMoreThanItCanHoldAtOnce) {
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe(ends.data()), 0);
  Bytes got = 0;
  std::thread reader([&] {
    for (char byte = 0; read(ends[0], &byte, 1) == 1;) ++got;
  });
  EXPECT_NO_THROW(replace_file("/dev/fd/" + std::to_string(ends[1]), std::string(100'000, 'x')));
  close(ends[1]);
  reader.join();
  close(ends[0]);
  EXPECT_EQ(got, 100'000U);
}

TEST(ReplaceFile, WhatADescriptorAppendsToIsKept) {
  const ScratchFolder folder;
  const int file = open(folder.write("log", "earlier\n").c_str(), O_WRONLY | O_APPEND);
  replace_file(paths::claim("/dev/fd/" + std::to_string(file)), "later\n");
  close(file);
  EXPECT_EQ(folder.read("log"), "earlier\nlater\n");
}

TEST_P(Files, AShortageIsInTheTraceBeforeItsErrorCanEndTheProgram) {
  settings.record = path("run.trace");
  settings.snapshot_on_oom = "off";
  for (int failures = 1; failures <= 3; ++failures) {
    shortage();
    const Recording run = read_recording(path("run.trace"));
    EXPECT_EQ(std::ranges::count(run.events, Op::failure, &RecordedEvent::op), failures);
  }
  recorder::finish();
}

TEST_P(Files, ATraceHasEveryCallAndItsHitsStayHits) {
  settings.record = path("run.trace");
  earn_lease(stream, 500);
  EXPECT_GT(pool().stats().thread_cache_hits, 100U);
  {
    const Tag tag("pinned");
    pool().deallocate_pinned(pool().allocate_pinned(100));
  }
  shortage();
  pool().trim();
  pool().trim_pinned();
  recorder::finish();

  const Recording run = read_recording(path("run.trace"));
  std::map<Op, std::vector<RecordedEvent>> events;
  for (const RecordedEvent& event : run.events) events[event.op].push_back(event);
  ASSERT_EQ(events[Op::allocate].size(), 201U);
  ASSERT_EQ(events[Op::free].size(), 201U);
  const RecordedEvent& hit = events[Op::allocate][199];
  EXPECT_EQ(std::tuple(hit.bytes, hit.stream, hit.took_nanoseconds), std::tuple(500U, 0U, 0U));
  const RecordedEvent& pinned = events[Op::allocate][200];
  EXPECT_EQ(run.pools.at(pinned.pool).kind, MemoryKind::pinned);
  EXPECT_EQ(run.labels.at(pinned.label).tag, "pinned");
  EXPECT_EQ(pinned.stream, RecordedEvent::kNoStream);
  EXPECT_GT(pinned.took_nanoseconds, 0U);
  EXPECT_GT(events[Op::free][200].took_nanoseconds, 0U);
  EXPECT_THAT(events[Op::failure], ElementsAre(testing::Field(&RecordedEvent::bytes, kGiB)));
  std::map<Op, Bytes> bytes;
  for (const RecordedEvent& event : run.events) bytes[event.op] += event.bytes;
  EXPECT_GE(bytes[Op::reserve], pool().stats().peak_reserved_bytes);
  EXPECT_EQ(bytes[Op::reserve], bytes[Op::release]);
}

TEST_P(Files, InATraceNoBlockIsAllocatedBeforeItsLastOwnerHasFreedIt) {
  settings.record = path("run.trace");
  Pool& shared = pool();
  {
    std::array<std::jthread, 3> threads;
    for (std::jthread& thread : threads) {
      thread = std::jthread([&] {
        enter_device(0);
        for (std::size_t i = 0; i < 2000; ++i) {
          shared.deallocate(shared.allocate(kSizes[i % kSizes.size()], stream), stream);
        }
      });
    }
  }
  recorder::finish();
  std::set<std::uint64_t> live;
  const Recording run = read_recording(path("run.trace"));
  for (const RecordedEvent& event : run.events) {
    if (event.op == Op::allocate) {
      ASSERT_TRUE(live.insert(event.address).second);
    } else if (event.op == Op::free) {
      ASSERT_EQ(live.erase(event.address), 1U);
    }
  }
  EXPECT_EQ(run.blocks, 6000U);
  EXPECT_TRUE(live.empty());
}

ON_BOTH_BACKINGS(Files);

}  // namespace
}  // namespace warmpool
