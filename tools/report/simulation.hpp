// Makes a run's calls on the real pool, over the simulated driver.
#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "replay/gpu.hpp"
#include "report/pool_run.hpp"
#include "warmpool/pool.hpp"

namespace warmpool::report {

// What `warmpool replay --sim` has.
inline constexpr Bytes kUsualDevice = 80 * kGiB;

// The usual device, or a larger one that leaves room around this much live memory.
Bytes device_for(Bytes live);

// Starts the simulated driver when it is first needed. A process can have only one.
class Simulator {
 public:
  explicit Simulator(Bytes device_bytes) : device_bytes_(device_bytes) {}

  [[nodiscard]] Bytes device_bytes() const { return device_bytes_; }
  // The defaults, whatever the variables say.
  Settings settings();

 private:
  Bytes device_bytes_;
  std::optional<command::Gpu> gpu_;
};

// One thread makes all the calls.
class Simulation {
 public:
  Simulation(const PoolRun& run, const Settings& settings);

  // Gives null if the block does not fit, or is empty.
  void* allocate(const RecordedEvent& event);
  // Frees at once what it gets, and says whether it got it.
  bool probe(const RecordedEvent& event);
  // Gives what was freed.
  void* free(const RecordedEvent& event);
  // Frees what is live, and waits for the streams.
  void end_pass();

  // A free looks far back, so a long run asks for that memory some events ahead.
  void expect_free(const RecordedEvent& event) const {
    __builtin_prefetch(&addresses_[event.block]);
    __builtin_prefetch(&allocated_on_[event.block]);
  }

  Pool& pool() { return pool_; }

 private:
  void* take(const RecordedEvent& event);
  void give_back(void* block, std::uint32_t from, std::uint32_t to);
  const command::GpuStream& stream(std::uint32_t number);

  std::vector<void*> addresses_;
  std::vector<std::uint32_t> allocated_on_;
  std::deque<command::GpuStream> streams_;
  Pool pool_;
};

// Gives a run without a layout the one that a pool with the default settings gives it. Returns how
// many blocks did not fit.
std::uint64_t model_layout(PoolRun& run, Simulator& simulator);

}  // namespace warmpool::report
