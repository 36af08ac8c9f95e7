// Runs a trace through a pool.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "formats/trace/trace.hpp"
#include "replay/gpu.hpp"
#include "warmpool/settings.hpp"

namespace warmpool::command {

struct ReplayOptions {
  std::string trace;
  int trace_device = -1;  // A negative number means the trace's first device.
  int passes = 1;
  bool verify = false;
  bool backing_is_chosen = false;  // If it is not, the replay uses the trace's backing.
};

struct Pass {
  std::uint64_t operations = 0;
  std::uint64_t driver_allocations = 0;
  double seconds = 0;
};

struct PeakBytes {
  std::size_t live = 0;  // As requested, without the allocations that failed.
  std::size_t reserved = 0;
};

struct ReplayReport {
  [[nodiscard]] const PeakBytes& peaks_of(MemoryKind kind) const {
    return peaks.at(static_cast<std::size_t>(kind));
  }

  std::string trace;
  bool simulated = false;
  DeviceFacts device;
  Backing backing = Backing::mapped;
  std::size_t threads = 0;
  std::size_t streams = 0;
  std::array<PeakBytes, kMemoryKinds.size()> peaks;  // By kind of memory.
  std::uint64_t failed_allocations = 0;
  std::string first_failure;
  bool lacks_recorded_blocks = false;  // An allocation failed that had not in the recorded run.
  std::optional<std::uint64_t> corrupt_blocks;  // Set if the blocks were verified.
  std::vector<Pass> passes;
  std::vector<std::string> notes;  // The command prints these on stderr.
};

// Throws Failure if a setting names the trace as an output.
void refuse_to_overwrite(const std::string& trace, const Settings& settings);

// Throws TraceError, Failure, or the pool's Error.
ReplayReport replay(const ReplayOptions& options, int device, Settings settings);

}  // namespace warmpool::command
