// The physical GPUs. A process numbers its devices in its own way, so pools are matched by UUID.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "stats/survey.hpp"

namespace warmpool::command {

// None of the texts is printable yet.
struct PhysicalGpu {
  std::string key;  // The UUID, or "device N" for a snapshot that has none.
  std::string uuid;
  std::string bus_id;
  std::string name;
  std::optional<unsigned> index;  // Its number in nvidia-smi.
  std::uint64_t total_bytes = 0;  // Zero if it is not known.
  std::optional<std::uint64_t> free_bytes;
  // The sums over the device pools of all the processes.
  std::uint64_t live_bytes = 0;
  std::uint64_t reserved_bytes = 0;

  // What the pools and all others use. Without the free bytes, only the pools count.
  [[nodiscard]] std::uint64_t used_bytes() const;
};

// Returns the key of the pool's GPU, or nothing for pinned memory.
std::string gpu_key(const PoolSnapshot& pool);

// Returns the GPUs that the processes use, and those in `known`, in order of bus id. The total and
// the free bytes come from `known`, or else from the newest figures that have them.
std::vector<PhysicalGpu> gpus_in(const Survey& survey, std::vector<PhysicalGpu> known = {});

// Returns a printable name that no other of these GPUs has: "1B:00.0", or "GPU-5fd4c1e0" for parts
// of a GPU that share its bus id.
std::string short_name(const PhysicalGpu& gpu, const std::vector<PhysicalGpu>& all);

// Returns "GPU-5fd4c1e0", which CUDA_VISIBLE_DEVICES accepts too.
std::string short_uuid(const PhysicalGpu& gpu);

}  // namespace warmpool::command
