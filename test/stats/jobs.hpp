// Running processes for the tests of the views, made from the sample.
#pragma once

#include <chrono>

#include "base/text.hpp"
#include "stats/sample.hpp"
#include "stats/survey.hpp"

namespace warmpool::command {

// It has no limit and no trouble, and calls this GPU its device 0. The GPUs are named as in
// nvml_mock.c.
inline Process job(std::int64_t pid, unsigned gpu) {
  Process process{formatted("/{}.stats", pid), true, sample()};
  Snapshot& snapshot = process.snapshot;
  snapshot.reason = "published";
  snapshot.error.clear();
  snapshot.pid = pid;
  snapshot.rank = snapshot.local_rank = std::nullopt;
  snapshot.unix_milliseconds = std::chrono::duration_cast<std::chrono::milliseconds>(
                                   std::chrono::system_clock::now().time_since_epoch())
                                   .count();
  for (PoolSnapshot& pool : snapshot.pools) {
    pool.device_uuid = formatted("GPU-{:08}-aaaa-bbbb-cccc-dddddddddddd", gpu);
    pool.device_bus_id = formatted("00000000:{:X}B:00.0", gpu);
    pool.stats.failed_allocations = 0;
    pool.limit_bytes.reset();
  }
  return process;
}

inline Process failing(Process process) {
  PoolSnapshot& pool = process.snapshot.pools[0];
  pool.limit_bytes = 8 * kGiB;
  pool.stats.failed_allocations = 2369;
  pool.last_failure_unix_milliseconds = process.snapshot.unix_milliseconds - 3000;
  return process;
}

// The tag "kv-cache" grows by 10 MiB a second.
inline Process leaking(Process process) {
  process.snapshot.pools[0].growing = {
      {{"kv-cache", {}}, 6 * kGiB, 2, diagnosis::Growth{100 * kMiB, 10'000'000'000}}};
  return process;
}

}  // namespace warmpool::command
