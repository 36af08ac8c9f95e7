// The simulated driver, on which the report runs a trace's calls through the real pool.
#pragma once

#include <optional>

#include "replay/gpu.hpp"
#include "report/pool_run.hpp"
#include "warmpool/pool.hpp"

namespace warmpool::report {

// The size of the device that `warmpool replay --sim` simulates.
inline constexpr Bytes kUsualDevice = 80 * kGiB;

// Returns the usual size, or a larger one that leaves room around this much live memory.
Bytes device_for(Bytes live);

// Starts the simulated driver when it is first needed. A process can have only one.
class Simulator {
 public:
  explicit Simulator(Bytes device_bytes) : device_bytes_(device_bytes) {}

  [[nodiscard]] Bytes device_bytes() const { return device_bytes_; }
  // Returns settings that ignore the user's variables, and under which a pool writes no files.
  Settings settings();

 private:
  Bytes device_bytes_;
  std::optional<command::Gpu> gpu_;
};

// For a trace without addresses: replays the run with the default settings, and adds to it where
// the pool put each block and what it reserved. Returns how many blocks did not fit.
std::uint64_t model_layout(PoolRun& run, Simulator& simulator);

}  // namespace warmpool::report
