// Gives a replay the conditions that the recorded run had, wherever the user has chosen no others.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "record/trace/recording.hpp"
#include "replay/replay.hpp"

namespace warmpool::command {

inline constexpr const char* kSimulatedSize = "WARMPOOL_SIM_DEVICE_BYTES";

// What the trace's pools of one device worked under. The pools of one kind count as one.
class Imitation {
 public:
  // The trace must still have its events `reserve` and `release`.
  Imitation(const Recording& trace, int device, std::vector<std::string>& notes);

  // The pool that stands for device memory, or null if the trace does not describe it.
  [[nodiscard]] const RecordedPool* device_pool() const { return device_pool_; }
  [[nodiscard]] std::uint64_t outside_bytes() const { return outside_bytes_; }

  // Sets the backing, the limits, the headroom and the simulated device's size. It must run before
  // the driver is loaded.
  void apply(const ReplayOptions& options, Settings& settings) const;

 private:
  const RecordedPool* device_pool_ = nullptr;
  std::array<std::optional<std::uint64_t>, kMemoryKinds.size()> limits_;
  std::array<bool, kMemoryKinds.size()> is_quota_{};  // The setting `limit` gave that limit.
  std::uint64_t outside_bytes_ = 0;
};

// Memory of the current context's device that stands for what others held.
class Ballast {
 public:
  Ballast() = default;
  Ballast(const Ballast&) = delete;
  Ballast& operator=(const Ballast&) = delete;
  ~Ballast();

  // Takes memory until `outside` bytes are neither free nor among the pool's `reserved` bytes.
  void fill_to(std::uint64_t outside, std::uint64_t reserved);

 private:
  std::vector<CUdeviceptr> blocks_;
};

}  // namespace warmpool::command
