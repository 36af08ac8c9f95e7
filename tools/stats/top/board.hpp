// All that `top` knows: the latest figures, and what it remembers of earlier ones.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "stats/gpus.hpp"
#include "term/charts.hpp"

namespace warmpool::command {

struct PoolHistory {
  Samples live_bytes;
  std::optional<std::uint64_t> allocations_per_second;
  // The last reading, from which the next rate follows.
  std::uint64_t allocations = 0;
  std::int64_t unix_milliseconds = 0;
};

class Board {
 public:
  // Adds one sample to each history. `known` are the GPUs that NVML reports.
  void update(Survey survey, std::vector<PhysicalGpu> known);

  // After the running processes come the last few that ended with an out-of-memory snapshot.
  [[nodiscard]] const Survey& survey() const { return survey_; }
  [[nodiscard]] const std::vector<PhysicalGpu>& gpus() const { return gpus_; }

  // Their arguments must be of this board.
  [[nodiscard]] const PoolHistory& history_of(const Process& process,
                                              const PoolSnapshot& pool) const;
  [[nodiscard]] const Samples& used_bytes_of(const PhysicalGpu& gpu) const;

  // Names a process from one update to the next, even when it ends and its snapshot replaces it.
  [[nodiscard]] const std::string& identity_of(const Process& process) const;

 private:
  using PoolKey = std::tuple<std::string, std::uint32_t, MemoryKind, int>;

  [[nodiscard]] PoolKey key_of(const Process& process, const PoolSnapshot& pool) const;
  void keep_ended(Survey& next);
  void sample_pools();
  void sample_gpus();

  Survey survey_;
  std::vector<PhysicalGpu> gpus_;
  std::map<std::string, std::string> published_files_;  // By the out-of-memory snapshot's file.
  std::map<PoolKey, PoolHistory> pools_;
  std::map<std::string, Samples> used_bytes_;
};

}  // namespace warmpool::command
