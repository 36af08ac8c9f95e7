// Each test needs a process of its own, as ctest gives it: tags and claimed files last.
#pragma once

#include <map>
#include <thread>

#include "formats/snapshot/file.hpp"
#include "pool/fixture.hpp"
#include "trace/scratch_folder.hpp"

namespace warmpool {

using BytesByName = std::map<std::string, Bytes>;

inline BytesByName by_tag(const Snapshot& snapshot, std::size_t pool = 0) {
  BytesByName bytes;
  for (const LabelRow& row : snapshot.pools.at(pool).holders) {
    bytes[snapshot.labels.at(row.label).tag] += row.live.bytes;
  }
  return bytes;
}

inline void expect_parts_add_up(const PoolSnapshot& pool) {
  const Stats& stats = pool.stats;
  EXPECT_EQ(stats.live_bytes + stats.cached_bytes + stats.waiting_bytes + stats.graph_bytes,
            stats.reserved_bytes);
  const auto expect_all_live = [&](const auto& rows) {
    Holding sum;
    for (const auto& row : rows) sum = {sum.bytes + row.live.bytes, sum.blocks + row.live.blocks};
    EXPECT_EQ(sum.bytes, stats.live_bytes);
    EXPECT_EQ(sum.blocks, stats.live_blocks);
  };
  expect_all_live(pool.sizes);
  expect_all_live(pool.streams);
  expect_all_live(pool.holders);
}

template <typename Condition>
bool eventually(Condition condition) {
  for (int i = 0; i < 3000 && !condition(); ++i) {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  return condition();
}

class InspectTest : public BackingTest {
 protected:
  [[nodiscard]] std::string path(const std::string& name) const { return folder.path() / name; }

  [[nodiscard]] Snapshot snapshot() const {
    save_snapshot(path("asked.json"));
    Snapshot read = read_snapshot(path("asked.json"));
    for (const PoolSnapshot& each : read.pools) expect_parts_add_up(each);
    return read;
  }

  ScratchFolder folder;
};

}  // namespace warmpool
