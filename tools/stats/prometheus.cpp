// The metrics. Their names and labels are a promise; docs/command.md lists them.
#include <array>

#include "inspect/snapshot/published_folder.hpp"
#include "inspect/snapshot/situation.hpp"
#include "stats/exposition.hpp"
#include "stats/figures.hpp"
#include "stats/gpus.hpp"
#include "stats/holders.hpp"
#include "stats/views.hpp"
#include "term/kinds.hpp"

namespace warmpool::command {
namespace {

using enum Metric::Type;
using std::to_string;

struct StatMetric {
  Metric metric;
  std::uint64_t Stats::*field;
};

constexpr std::array<StatMetric, 17> kStatMetrics{{
    {{"live_bytes", gauge, "Allocated and not yet freed."}, &Stats::live_bytes},
    {{"live_blocks", gauge, "Blocks allocated and not yet freed."}, &Stats::live_blocks},
    {{"cached_bytes", gauge, "Free, with all work on it finished."}, &Stats::cached_bytes},
    {{"waiting_bytes", gauge, "Freed, but a stream may still use it."}, &Stats::waiting_bytes},
    {{"graph_bytes", gauge, "Freed, but held by graphs."}, &Stats::graph_bytes},
    {{"reserved_bytes", gauge, "Live, cached, waiting and graph bytes."}, &Stats::reserved_bytes},
    {{"paused_bytes", gauge, "Given back until a region resumes."}, &Stats::paused_bytes},
    {{"peak_live_bytes", gauge, "The most that was live."}, &Stats::peak_live_bytes},
    {{"peak_reserved_bytes", gauge, "The most that was reserved."}, &Stats::peak_reserved_bytes},
    {{"allocations_total", counter, "Blocks allocated."}, &Stats::allocations},
    {{"frees_total", counter, "Blocks freed."}, &Stats::deallocations},
    {{"failed_allocations_total", counter, "Allocations refused."}, &Stats::failed_allocations},
    {{"driver_allocations_total", counter, "Pages, blocks or slabs taken from the driver."},
     &Stats::driver_allocations},
    {{"driver_frees_total", counter, "Pages, blocks or slabs given back."}, &Stats::driver_frees},
    {{"page_moves_total", counter, "Pages mapped at another address."}, &Stats::page_moves},
    {{"fences_total", counter, "Events recorded after frees."}, &Stats::fences},
    {{"context_waits_total", counter, "Waits for a whole context."}, &Stats::context_waits},
}};

constexpr Metric kProcesses{"processes", gauge, "Processes shown."};
constexpr Metric kUnreadable{"unreadable_files", gauge, "Published files that cannot be read."};
constexpr Metric kInfo{"process_info", bound, "Names the program."};
constexpr Metric kUpdated{"update_timestamp_seconds", bound, "When the figures were taken."};
constexpr Metric kCapacity{"memory_capacity_bytes", bound, "All of the device, the host or both."};
constexpr Metric kFree{"memory_free_bytes", bound, "Free on the device, the host or both."};
constexpr Metric kOutside{"memory_outside_bytes", bound, "Used outside this process's pools."};
constexpr Metric kLimit{"limit_bytes", bound, "The most that the pool may reserve."};
constexpr Metric kLargestFree{"largest_free_span_bytes", bound, "The largest run of free memory."};
constexpr Metric kHits{"hits_total", counter, "Allocations that a fast tier served."};
constexpr Metric kCalls{"driver_calls_total", counter, "Calls of the driver."};
constexpr Metric kCallTime{"driver_call_seconds_total", counter, "Time in calls of the driver."};
constexpr Metric kSlow{"slow_path_duration_seconds", histogram, "How long slow paths took."};
constexpr Metric kByTag{"tag_live_bytes", gauge, "Live bytes by tag."};
constexpr Metric kBySize{"size_class_live_bytes", gauge, "Live bytes by size class."};
constexpr Metric kByStream{"stream_live_bytes", gauge, "Live bytes by allocating stream."};
constexpr Metric kGrowth{"growth_bytes_per_second", gauge, "How fast the growing holders grow."};
constexpr Metric kUntilFull{"until_full_seconds", bound, "When that growth will fill the pool."};
constexpr Metric kGpuInfo{"gpu_info", bound, "Names the GPU."};
constexpr Metric kGpuCapacity{"gpu_capacity_bytes", bound, "All of the GPU's memory."};
constexpr Metric kGpuFree{"gpu_free_bytes", bound, "Free on the GPU."};

double real(std::uint64_t number) { return static_cast<double>(number); }
double seconds(std::uint64_t nanoseconds) { return real(nanoseconds) / 1e9; }

// The arguments are left out, since they may be long or secret.
std::string program_of(const Snapshot& snapshot) {
  const std::string path = snapshot.command.substr(0, snapshot.command.find(' '));
  return path.substr(path.rfind('/') + 1);
}

// Containers can share both PID and host name. Prometheus itself sets "job" and "instance".
SeriesLabels labels_of(const Process& process) {
  const Snapshot& snapshot = process.snapshot;
  const auto if_any = [](auto number) { return number ? to_string(*number) : ""; };
  return SeriesLabels()
      .with("pid", to_string(snapshot.pid))
      .with("host", snapshot.host)
      .with("publisher", publisher_of(process.file))
      .with("job_id", snapshot.job)
      .with("rank", if_any(snapshot.rank))
      .with("local_rank", if_any(snapshot.local_rank));
}

void add_latency(Exposition& out, const SeriesLabels& labels, const Latency& latency) {
  double count = 0;
  for (std::size_t i = 0; i < latency.buckets.size(); ++i) {
    count += real(latency.buckets[i]);
    const bool last = i + 1 == latency.buckets.size();
    const std::string edge = last ? "+Inf" : decimal_text(seconds(std::uint64_t{1000} << i));
    out.add(kSlow, labels.with("le", edge), count, "_bucket");
  }
  out.add(kSlow, labels, seconds(latency.nanoseconds), "_sum");
  out.add(kSlow, labels, count, "_count");
}

void add_growth(Exposition& out, const SeriesLabels& labels, const Snapshot& snapshot,
                const PoolSnapshot& pool) {
  out.add(kGrowth, labels, 0);
  if (pool.growing.empty()) return;
  for (const NamedHolder& holder : named_holders(snapshot, pool)) {
    out.add(kGrowth, labels, holder.bytes_per_second);
  }
  if (const auto left = diagnosis::seconds_until_full(present_situation(snapshot, pool))) {
    out.add(kUntilFull, labels, *left);
  }
}

void add_gpu(Exposition& out, const PhysicalGpu& gpu) {
  if (gpu.uuid.empty()) return;
  const SeriesLabels labels = SeriesLabels().with("uuid", gpu.uuid).with("bus_id", gpu.bus_id);
  out.add(kGpuInfo, labels.with("name", gpu.name), 1);
  if (gpu.total_bytes != 0) out.add(kGpuCapacity, labels, real(gpu.total_bytes));
  if (gpu.free_bytes) out.add(kGpuFree, labels, real(*gpu.free_bytes));
}

void add_pool(Exposition& out, const SeriesLabels& labels, const Snapshot& snapshot,
              const PoolSnapshot& pool) {
  for (const auto& [metric, field] : kStatMetrics) out.add(metric, labels, real(pool.stats.*field));
  if (pool.limit_bytes) out.add(kLimit, labels, real(*pool.limit_bytes));
  out.add(kLargestFree, labels, real(pool.largest_free_bytes));
  out.add(kHits, labels.with("tier", "thread_cache"), real(pool.stats.thread_cache_hits));
  out.add(kHits, labels.with("tier", "stream_heap"), real(pool.stats.stream_heap_hits));
  for (const DriverCallRow& row : pool.driver_calls) {
    out.add(kCalls, labels.with("call", row.name), real(row.calls));
    out.add(kCallTime, labels.with("call", row.name), seconds(row.nanoseconds));
  }
  add_latency(out, labels, pool.slow_paths);
  add_growth(out, labels, snapshot, pool);
  for (const Holder& holder : holders_by_tag(snapshot, pool)) {
    out.add(kByTag, labels.with("tag", holder.label.tag), real(holder.live.bytes));
  }
  for (const SizeRow& row : pool.sizes) {
    out.add(kBySize, labels.with("up_to", to_string(row.up_to)), real(row.live.bytes));
  }
  for (const StreamRow& row : pool.streams) {
    out.add(kByStream, labels.with("stream", row.name), real(row.live.bytes));
  }
}

void add_process(Exposition& out, const Process& process) {
  const Snapshot& snapshot = process.snapshot;
  const SeriesLabels labels = labels_of(process);
  out.add(kInfo, labels.with("program", program_of(snapshot)), 1);
  out.add(kUpdated, labels, static_cast<double>(snapshot.unix_milliseconds) / 1e3);
  for (const PoolSnapshot& pool : snapshot.pools) {
    SeriesLabels memory = labels.with("memory", name_of(pool.kind));
    if (facts_about(pool.kind).on_device) {
      memory = memory.with("device", to_string(pool.device))
                   .with("uuid", pool.device_uuid)
                   .with("bus_id", pool.device_bus_id);
    }
    const MemoryUse use = use_of(snapshot, pool);
    out.add(kCapacity, memory, real(use.total_bytes));
    if (use.free_bytes) out.add(kFree, memory, real(*use.free_bytes));
    if (use.outside_bytes) out.add(kOutside, memory, real(*use.outside_bytes));
    add_pool(out, memory.with("pool", to_string(pool.pool)), snapshot, pool);
  }
}

}  // namespace

std::string prometheus_text(const Survey& survey) {
  Exposition out;
  out.add(kProcesses, {}, real(survey.processes.size()));
  out.add(kUnreadable, {}, real(survey.unreadable));
  for (const PhysicalGpu& gpu : gpus_in(survey)) add_gpu(out, gpu);
  for (const Process& process : survey.processes) add_process(out, process);
  return out.text();
}

}  // namespace warmpool::command
