// From a recording or a snapshot to a report.
#pragma once

#include <string>
#include <vector>

#include "inspect/snapshot/snapshot.hpp"
#include "report/holders.hpp"
#include "report/pool_run.hpp"
#include "report/report.hpp"
#include "report/simulator.hpp"

namespace warmpool::report {

// For the names and stacks of all pools together.
inline constexpr std::size_t kPageBytesForText = 2 * kMiB;

// The recording must outlive this. It is given a modelled layout if it has none.
class Analysis {
 public:
  explicit Analysis(Recording& recording);

  // There is a run for each pool that the page shows.
  [[nodiscard]] const std::vector<PoolRun>& runs() const { return runs_; }
  [[nodiscard]] const FreePositions& freed() const { return freed_; }
  [[nodiscard]] const Holders& holders() const { return holders_; }

  Report report(const std::string& path, double replay_seconds);

 private:
  const Recording& recording_;
  Holders holders_;
  std::vector<PoolRun> runs_;
  std::size_t pools_left_out_;
  Simulator simulator_;
  std::vector<std::uint64_t> unplaced_;
  FreePositions freed_;
};

Report report_on(const Snapshot& snapshot, const std::string& path);

// Returns a name such as "Device 0 (NVIDIA H100)".
std::string pool_name(MemoryKind kind, int device, const std::string& device_name);
// Begins the report of a recorded pool, or of a snapshot's, with which memory it holds.
template <typename Source>
PoolReport identified(const Source& source) {
  PoolReport pool;
  pool.name = pool_name(source.kind, source.device, source.device_name);
  pool.kind = source.kind;
  pool.device = source.device;
  pool.uuid = clipped(source.device_uuid, 60);
  pool.bus_id = clipped(source.device_bus_id, 30);
  pool.backing = clipped(source.backing, 16);
  pool.total_bytes = source.total_bytes;
  return pool;
}
// Adds " #2", " #3" and so on to the names that occur more than once.
void number_namesakes(std::vector<PoolReport>& pools);

}  // namespace warmpool::report
