// What a snapshot says of who holds the memory.
#include <random>

#include "inspect/fixture.hpp"
#include "pool/graph.hpp"
#include "record/labels.hpp"
#include "warmpool/warmpool.h"

// Outside the project's namespace, whose frames a stack leaves out, and not exported.
namespace program {
[[gnu::noinline]] static void load_weights(warmpool::Pool& pool, std::size_t bytes, void*& block) {
  block = pool.allocate(bytes, nullptr);
}
}  // namespace program

namespace warmpool {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::Field;
using testing::Pair;

using Holders = InspectTest;

std::string id_of(CUstream stream) {
  unsigned long long id = 0;
  EXPECT_OK(cuStreamGetId(stream, &id));
  return std::to_string(id);
}

BytesByName by_stream(const Snapshot& snapshot) {
  BytesByName bytes;
  for (const StreamRow& row : snapshot.pools.at(0).streams) {
    if (row.live.bytes != 0) bytes[row.name] = row.live.bytes;
  }
  return bytes;
}

TEST_P(Holders, FreedMemoryWaitsUntilItsFenceHasFinished) {
  use_and_free(16 * kMiB, stream);
  void* shared = busy_block(8 * kMiB, other);
  pool().record_use(shared, stream);
  pool().deallocate(shared, other);
  EXPECT_EQ(pool().stats().waiting_bytes, 24 * kMiB);
  EXPECT_EQ(pool().stats().unfenced_bytes, 0U);
  sim::finish(other);
  EXPECT_EQ(pool().stats().waiting_bytes, 24 * kMiB);
  sim::finish(stream);
  const Stats after = pool().stats();
  EXPECT_EQ(after.waiting_bytes, 0U);
  EXPECT_EQ(after.cached_bytes, after.reserved_bytes);
}

TEST_P(Holders, WhatAGraphHoldsIsNeitherCachedNorWaiting) {
  const Graph graph(stream, [&] { use_and_free(8 * kMiB, stream); });
  const Stats stats = snapshot().pools.at(0).stats;
  EXPECT_EQ(stats.graph_bytes, 8 * kMiB);
  EXPECT_EQ(stats.cached_bytes, stats.reserved_bytes - 8 * kMiB);
}

TEST_P(Holders, TheInnermostTagOfTheAllocatingThreadCounts) {
  const Tag outer("outer");
  busy_block(512, stream);
  {
    const Tag inner("</script>\n\x1b[2J");
    busy_block(1024, stream);
    static_cast<void>(pool().allocate_pinned(4096));
    static_cast<void>(pool().allocate_pinned(512, CU_MEMHOSTALLOC_WRITECOMBINED));
    std::thread([&] { static_cast<void>(pool().allocate(2048)); }).join();
  }
  busy_block(4 * kMiB, stream);
  const Snapshot now = snapshot();
  EXPECT_THAT(by_tag(now), ElementsAre(Pair("", 2048), Pair("</script>\n\x1b[2J", 1024),
                                       Pair("outer", 4 * kMiB + 512)));
  EXPECT_THAT(by_tag(now, 1), ElementsAre(Pair("</script>\n\x1b[2J", 4608)));
}

TEST_P(Holders, ACachedBlockTakesTheTagAndStreamOfItsNextOwner) {
  earn_lease(other);
  void* first = nullptr;
  {
    const Tag tag("first");
    first = pool().allocate(512, stream);
  }
  pool().deallocate(first, other);
  const std::uint64_t hits = pool().stats().thread_cache_hits;
  const Tag tag("second");
  ASSERT_EQ(pool().allocate(512, other), first);
  ASSERT_EQ(pool().stats().thread_cache_hits, hits + 1);
  EXPECT_THAT(by_tag(snapshot()), ElementsAre(Pair("second", 512)));
  EXPECT_THAT(by_stream(snapshot()), ElementsAre(Pair(id_of(other), 512)));
}

TEST_P(Holders, ALabelDoesNotMakeAnInteriorPointerValid) {
  const Tag tag("any");
  char* block = static_cast<char*>(pool().allocate(512, stream));
  for (int offset = 1; offset < 512; ++offset) {
    EXPECT_REFUSED(pool().deallocate(block + offset, stream), "into the block");
  }
}

TEST_P(Holders, LongTagsAreCutBetweenCharactersAndTooManyCountAsOne) {
  const std::string start(labels::kLongestTag - 1, 'x');
  for (std::size_t i = 0; i < labels::kMostTags + 3; ++i) {
    const Tag tag(i == 0 ? start + "é" : std::to_string(i));
    busy_block(512, stream);
  }
  const BytesByName tags = by_tag(snapshot());
  EXPECT_EQ(tags.size(), labels::kMostTags + 1);
  EXPECT_THAT(tags, Contains(Pair(start, 512)));
  EXPECT_THAT(tags, Contains(Pair("(other tags)", 3 * 512)));
}

TEST_P(Holders, CTagsNestAndAPopTooManyIsAnError) {
  settings.log_level = LogLevel::off;
  EXPECT_EQ(warmpool_push_tag("outer") | warmpool_push_tag("inner"), 0);
  busy_block(512, stream);
  EXPECT_EQ(warmpool_pop_tag(), 0);
  busy_block(1024, stream);
  EXPECT_EQ(warmpool_pop_tag(), 0);
  EXPECT_EQ(warmpool_pop_tag(), 1);
  busy_block(2048, stream);
  EXPECT_THAT(by_tag(snapshot()),
              ElementsAre(Pair("", 2048), Pair("inner", 512), Pair("outer", 1024)));
}

TEST_P(Holders, AStreamKeepsItsNameWhileItsBlocksLiveAndThenMakesRoom) {
  std::vector<void*> blocks;
  std::string first;
  std::thread([&] {
    enter_device(0);
    for (std::size_t i = 0; i < kStreamSlots + 8; ++i) {
      CUstream brief = new_stream();
      if (i == 0) first = id_of(brief);
      blocks.push_back(pool().allocate(512, brief));
    }
  }).join();
  EXPECT_THAT(by_stream(snapshot()), Contains(Pair("others", 10 * 512)));
  for (void* block : std::span(blocks).subspan(1)) pool().deallocate(block);
  EXPECT_THAT(by_stream(snapshot()), ElementsAre(Pair(first, 512)));
  busy_block(1024, stream);
  EXPECT_EQ(by_stream(snapshot()), (BytesByName{{first, 512}, {id_of(stream), 1024}}));
}

TEST_P(Holders, AStackBeginsInTheProgramAndNamesItsFunctions) {
  settings.set("stacks", "1MiB");
  const Tag tag("weights");
  void* block = nullptr;
  program::load_weights(pool(), kMiB, block);
  const Snapshot now = snapshot();
  const Label& label = now.labels.at(now.pools.at(0).holders.at(0).label);
  EXPECT_EQ(label.tag, "weights");
  ASSERT_GT(label.stack.size(), 2U);
  EXPECT_THAT(label.stack[0],
              testing::MatchesRegex(R"(program::load_weights\(.*inspect_test\+0x[0-9a-f]+.*\))"));
  EXPECT_THAT(label.stack[1], HasSubstr("TestBody"));
}

TEST_P(Holders, SmallBlocksHaveStacksInProportionToTheirSize) {
  settings.set("stacks", "2KiB");
  for (int i = 0; i < 2000; ++i) static_cast<void>(pool().allocate(512, stream));
  const std::vector<LabelRow> rows = snapshot().pools.at(0).holders;
  ASSERT_EQ(rows.size(), 2U);
  EXPECT_EQ(rows[0].label, 0U);
  EXPECT_NEAR(static_cast<double>(rows[1].live.blocks), 500, 150);  // Over seven deviations.
}

TEST_P(Holders, ASnapshotListsExactlyTheLiveBlocksInsideWhatIsReserved) {
  settings.limit = 256 * kMiB;
  std::mt19937 random(6);
  std::map<std::uint64_t, Bytes> live;
  for (int step = 0; step < 1500; ++step) {
    const Bytes bytes = Bytes{512} << random() % 17;
    if (void* block = random() % 2 == 0 ? pool().allocate(bytes, stream, std::nothrow) : nullptr) {
      live[number(address_of(block))] = bytes;
    } else if (!live.empty()) {
      const auto victim = std::next(live.begin(), static_cast<long>(random() % live.size()));
      pool().deallocate(pointer_to(Address{live.extract(victim).key()}), stream);
    }
    if (step % 500 == 250) pool().trim();
  }
  const PoolSnapshot now = snapshot().pools.at(0);
  std::map<std::uint64_t, Bytes> listed;
  for (const BlockRow& block : now.blocks) {
    listed[block.address] = block.bytes;
    EXPECT_TRUE(std::ranges::any_of(now.reserved, [&](const RangeRow& range) {
      return range.address <= block.address &&
             block.address + block.bytes <= range.address + range.bytes;
    }));
  }
  EXPECT_EQ(listed, live);
  Bytes reserved = 0;
  for (const RangeRow& range : now.reserved) reserved += range.bytes;
  EXPECT_EQ(reserved, now.stats.reserved_bytes);
}

TEST_P(Holders, ASnapshotHasTheDriversCallsAndTheSlowPaths) {
  settings.limit = kGiB;
  setenv("SLURM_PROCID", "1", 1);
  setenv("SLURM_JOB_ID", "77", 1);
  setenv("RANK", "12", 1);
  setenv("LOCAL_RANK", "4", 1);
  const char* growth = is_mapped() ? "cuMemCreate" : "cuMemAlloc";
  sim::on_call(growth, [] { std::this_thread::sleep_for(std::chrono::milliseconds(3)); });
  use_and_free(8 * kMiB, stream);
  const Snapshot now = snapshot();
  sim::on_call(growth, {});
  EXPECT_EQ(std::tuple(now.rank, now.local_rank, now.job), std::tuple(12, 4, "77"));
  const PoolSnapshot& device = now.pools.at(0);
  const auto row = std::ranges::find(device.driver_calls, growth, &DriverCallRow::name);
  ASSERT_NE(row, device.driver_calls.end());
  EXPECT_EQ(row->calls, device.stats.driver_allocations);
  EXPECT_GE(row->nanoseconds, 3'000'000U);
  EXPECT_GE(device.slow_paths.nanoseconds, row->nanoseconds);
  const auto bucket = std::bit_width(device.slow_paths.worst_nanoseconds / 1000);
  EXPECT_EQ(device.slow_paths.buckets.at(static_cast<std::size_t>(bucket)), 1U);
  EXPECT_EQ(device.largest_free_bytes, 8 * kMiB);
  EXPECT_EQ(device.limit_bytes, kGiB);
  EXPECT_EQ(device.free_bytes, device.total_bytes - sim::resources().device_bytes);
  EXPECT_THAT(device.streams, ElementsAre(Field(&StreamRow::waiting_bytes, 8 * kMiB)));
}

TEST_P(Holders, TheErrorNamesTheLargestTags) {
  settings.limit = 128 * kMiB;
  for (const Bytes bytes : {2U, 4U, 8U, 16U, 16U}) {
    const Tag tag("\n" + std::to_string(bytes));
    busy_block(bytes * kMiB, stream);
  }
  busy_block(32 * kMiB, stream);
  EXPECT_OUT_OF_MEMORY(
      pool().allocate(64 * kMiB),
      R"(32.0 MiB in 2 blocks tagged "\x0a16", 8.0 MiB in 1 block tagged "\x0a8", )"
      R"(4.0 MiB in 1 block tagged "\x0a4", 2.0 MiB under other tags, )"
      "32.0 MiB untagged\n");
}

ON_BOTH_BACKINGS(Holders);

}  // namespace
}  // namespace warmpool
