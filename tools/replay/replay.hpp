// Runs a trace through a pool.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "formats/trace/trace.hpp"
#include "pool/diagnosis/cause.hpp"
#include "replay/gpu.hpp"
#include "warmpool/settings.hpp"

namespace warmpool::command {

struct ReplayOptions {
  // Whether a flag or a variable gives this setting.
  [[nodiscard]] bool chooses(const std::string& setting) const;

  std::string trace;
  int trace_device = -1;  // A negative number means the trace's first device.
  int passes = 1;
  bool verify = false;
  std::optional<std::size_t> outside_bytes;  // By default the trace's.
  std::set<std::string> flagged_settings;    // The names of those that flags give.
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
  diagnosis::Cause cause = diagnosis::Cause::none;  // Of that failure.
  std::uint64_t recorded_failures = 0;
  diagnosis::Cause recorded_cause = diagnosis::Cause::none;
  std::optional<std::size_t> limit_bytes;  // Of device memory.
  std::size_t outside_bytes = 0;           // What the replay took in the place of others.
  bool lacks_recorded_blocks = false;      // An allocation failed that had not in the recorded run.
  std::optional<std::uint64_t> corrupt_blocks;  // Set if the blocks were verified.
  std::vector<Pass> passes;
  std::vector<std::string> notes;  // The command prints these on stderr.
};

// Throws Failure if a setting names the trace as an output.
void refuse_to_overwrite(const std::string& trace, const Settings& settings);

// Throws TraceError, Failure, or the pool's Error.
ReplayReport replay(const ReplayOptions& options, int device, Settings settings);

}  // namespace warmpool::command
