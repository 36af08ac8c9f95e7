#include "stats/gpus.hpp"

#include <algorithm>
#include <map>
#include <tuple>

#include "base/printable.hpp"
#include "base/text.hpp"
#include "term/kinds.hpp"
#include "term/table.hpp"

namespace warmpool::command {
namespace {

PhysicalGpu& entry_for(std::vector<PhysicalGpu>& gpus, const PoolSnapshot& pool) {
  const std::string key = gpu_key(pool);
  const auto found = std::ranges::find(gpus, key, &PhysicalGpu::key);
  if (found != gpus.end()) return *found;
  PhysicalGpu& gpu = gpus.emplace_back();
  gpu.key = key;
  gpu.uuid = pool.device_uuid;
  gpu.bus_id = pool.device_bus_id;
  gpu.name = pool.device_name;
  return gpu;
}

}  // namespace

std::uint64_t PhysicalGpu::used_bytes() const {
  return std::max(reserved_bytes, free_bytes ? left_of(total_bytes, *free_bytes) : 0);
}

std::string gpu_key(const PoolSnapshot& pool) {
  if (!facts_about(pool.kind).on_device) return "";
  return pool.device_uuid.empty() ? formatted("device {}", pool.device) : pool.device_uuid;
}

std::vector<PhysicalGpu> gpus_in(const Survey& survey, std::vector<PhysicalGpu> known) {
  std::vector<PhysicalGpu> gpus = std::move(known);
  std::map<std::string, std::int64_t> read_at;
  for (const PhysicalGpu& gpu : gpus) {
    if (gpu.free_bytes) read_at[gpu.key] = INT64_MAX;
  }
  for (const Process& process : survey.processes) {
    for (const PoolSnapshot& pool : process.snapshot.pools) {
      if (!facts_about(pool.kind).on_device) continue;
      PhysicalGpu& gpu = entry_for(gpus, pool);
      // The figures of managed memory include the host's.
      if (facts_about(pool.kind).on_host) continue;
      gpu.live_bytes += pool.stats.live_bytes;
      gpu.reserved_bytes += pool.stats.reserved_bytes;
      if (gpu.total_bytes == 0) gpu.total_bytes = pool.total_bytes;
      if (!pool.free_bytes || read_at[gpu.key] > process.snapshot.unix_milliseconds) continue;
      read_at[gpu.key] = process.snapshot.unix_milliseconds;
      gpu.free_bytes = pool.free_bytes;
    }
  }
  std::sort(gpus.begin(), gpus.end(), [](const PhysicalGpu& a, const PhysicalGpu& b) {
    return std::tie(a.bus_id, a.key) < std::tie(b.bus_id, b.key);
  });
  return gpus;
}

std::string short_name(const PhysicalGpu& gpu, const std::vector<PhysicalGpu>& all) {
  if (gpu.uuid.empty()) return gpu.key;
  if (gpu.bus_id.empty() || std::ranges::count(all, gpu.bus_id, &PhysicalGpu::bus_id) > 1) {
    return short_uuid(gpu);
  }
  // The domain loses its leading zeros, and is left out if it is zero.
  std::string_view name = gpu.bus_id;
  name.remove_prefix(std::min(name.size(), name.find_first_not_of('0')));
  if (name.starts_with(':')) name.remove_prefix(1);
  return shortened(name, 16);
}

std::string short_uuid(const PhysicalGpu& gpu) { return printable(gpu.uuid.substr(0, 12)); }

}  // namespace warmpool::command
