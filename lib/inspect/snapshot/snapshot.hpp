// A process's pools at one moment: what it publishes, and what a snapshot file holds.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/memory_kind.hpp"
#include "pool/diagnosis/situation.hpp"
#include "record/label.hpp"
#include "warmpool/stats.hpp"

namespace warmpool {

// The sum of some live blocks.
struct Holding {
  std::uint64_t bytes = 0;
  std::uint64_t blocks = 0;
};

struct SizeRow {
  std::uint64_t up_to = 0;  // The size class; above the classes, a power of two.
  Holding live;
};

struct StreamRow {
  std::string name;  // The stream's id, "none" or "others".
  Holding live;      // The blocks that were allocated on the stream.
  std::uint64_t cached_bytes = 0;
  std::uint64_t waiting_bytes = 0;
};

struct LabelRow {
  std::uint32_t label = 0;  // An index into `Snapshot::labels`.
  Holding live;
};

struct DriverCallRow {
  std::string name;  // "cuMemCreate"
  std::uint64_t calls = 0;
  std::uint64_t nanoseconds = 0;
};

// How long slow paths took. Bucket i counts those under 2^i µs that no earlier one counts, and the
// last has no bound.
struct Latency {
  static constexpr std::size_t kBuckets = 24;
  std::vector<std::uint64_t> buckets = std::vector<std::uint64_t>(kBuckets);
  std::uint64_t nanoseconds = 0;
  std::uint64_t worst_nanoseconds = 0;
};

struct BlockRow {
  std::uint64_t address = 0;
  std::uint64_t bytes = 0;
  std::uint32_t label = 0;
};

struct RangeRow {
  std::uint64_t address = 0;
  std::uint64_t bytes = 0;
};

// One kind of memory of one pool. The live, cached, waiting and graph bytes of `stats` add up to
// its reserved bytes, and each table's live bytes to its live bytes.
struct PoolSnapshot {
  std::uint32_t pool = 0;  // Counts the process's pools. One pool's kinds share a number.
  MemoryKind kind = MemoryKind::device;
  int device = 0;
  std::string device_name;
  // As nvidia-smi shows them: "GPU-5fd4..." and "00000000:1B:00.0". Empty in version 1.
  std::string device_uuid;
  std::string device_bus_id;
  std::string backing;  // "mapped", "whole" or "slabs".
  Stats stats;
  std::optional<std::uint64_t> limit_bytes;
  std::uint64_t headroom_bytes = 0;
  std::uint64_t largest_free_bytes = 0;
  // `total_bytes` and `free_bytes` are the device's for device memory, the host's for pinned
  // memory, and the sum of both for managed memory.
  std::uint64_t total_bytes = 0;
  std::optional<std::uint64_t> free_bytes;

  bool limit_set_by_call = false;  // The program has replaced the limit of its settings.

  std::vector<diagnosis::Holder> growing;  // The largest first. Each has a `growth`.
  std::optional<std::int64_t> first_failure_unix_milliseconds;
  std::optional<std::int64_t> last_failure_unix_milliseconds;
  std::optional<diagnosis::Situation> last_failure;

  std::vector<SizeRow> sizes;
  std::vector<StreamRow> streams;
  std::vector<LabelRow> holders;
  std::vector<DriverCallRow> driver_calls;
  Latency slow_paths;

  // `blocks` and `reserved` are in order of address. Published figures leave them empty.
  std::vector<BlockRow> blocks;
  std::vector<RangeRow> reserved;
};

struct Snapshot {
  std::string reason;  // "published", "request", "exit" or "out-of-memory".
  std::string error;   // The message, if the reason is out-of-memory.
  std::int64_t unix_milliseconds = 0;
  std::int64_t pid = 0;
  std::string host;
  std::string command;
  std::optional<std::int64_t> rank;  // Under mpirun, torchrun or Slurm.
  std::optional<std::int64_t> local_rank;
  std::string job;
  bool preloaded = false;
  bool simulated = false;
  std::vector<Label> labels = {Label{}};
  std::vector<PoolSnapshot> pools;
};

}  // namespace warmpool
