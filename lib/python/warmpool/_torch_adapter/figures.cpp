// What PyTorch asks about memory, and its limit.
#include "allocator.hpp"

namespace warmpool::python {
namespace {

constexpr size_t kLargestSmallBlock = size_t{1} << 20;

// Fills in only the total, and not PyTorch's separate figures for small and large blocks.
c10::CachingAllocator::StatArray as_stats(const Gauge& gauge) {
  return {{{gauge.current, gauge.peak, gauge.added, gauge.removed}}};
}

caching::SegmentInfo as_segment(const Block& block) {
  caching::SegmentInfo segment;
  segment.device = static_cast<DeviceIndex>(block.device);
  segment.address = reinterpret_cast<size_t>(block.data);
  segment.total_size = segment.allocated_size = segment.active_size = rounded(block.bytes);
  segment.requested_size = block.bytes;
  segment.stream = block.stream;
  segment.is_large = block.bytes > kLargestSmallBlock;
  caching::BlockInfo& only = segment.blocks.emplace_back();
  only.size = segment.total_size;
  only.requested_size = block.bytes;
  only.allocated = only.active = true;
  return segment;
}

}  // namespace

PoolFigures Allocator::read_figures(int index) {
  Device& device = of(index);
  PoolFigures figures{};
  check(bridge_.read_figures(index, &figures));
  const std::lock_guard lock(mutex_);
  if (figures.peak_reserved_bytes > device.pools_peak_seen) {
    device.peak_reserved = device.pools_peak_seen = figures.peak_reserved_bytes;
  }
  device.peak_reserved = std::max(device.peak_reserved, figures.reserved_bytes);
  figures.peak_reserved_bytes = device.peak_reserved;
  return figures;
}

caching::DeviceStats Allocator::getDeviceStats(DeviceIndex device) {
  const PoolFigures pool = read_figures(device);
  const Gauges gauges = tracker_->gauges(device);
  caching::DeviceStats stats;
  stats.allocation = stats.active = as_stats(gauges.blocks);
  stats.allocated_bytes = stats.active_bytes = as_stats(gauges.bytes);
  stats.requested_bytes = as_stats(gauges.requested_bytes);
  stats.reserved_bytes[0].current = static_cast<int64_t>(pool.reserved_bytes);
  stats.reserved_bytes[0].peak = static_cast<int64_t>(pool.peak_reserved_bytes);
  stats.num_alloc_retries = of(device).retries;
  stats.num_ooms = of(device).refusals;
  stats.num_device_alloc = static_cast<int64_t>(pool.driver_allocations);
  stats.num_device_free = static_cast<int64_t>(pool.driver_frees);
  stats.max_split_size = -1;
  return stats;
}

void Allocator::resetAccumulatedStats(DeviceIndex device) {
  of(device).retries = 0;
  of(device).refusals = 0;
  tracker_->change_gauges(device, [](Gauge& gauge) { gauge.added = gauge.removed = 0; });
}

void Allocator::resetPeakStats(DeviceIndex device) {
  const PoolFigures pool = read_figures(device);
  tracker_->change_gauges(device, [](Gauge& gauge) { gauge.peak = gauge.current; });
  const std::lock_guard lock(mutex_);
  of(device).peak_reserved = pool.reserved_bytes;
}

void Allocator::tell_profiler(const Block& block, int sign) {
  PoolFigures pool{};
  static_cast<void>(bridge_.read_figures(block.device, &pool));  // A free must not throw.
  c10::reportMemoryUsageToProfiler(
      block.data, sign * static_cast<int64_t>(rounded(block.bytes)),
      static_cast<size_t>(tracker_->gauges(block.device).bytes.current), pool.reserved_bytes,
      {c10::kCUDA, static_cast<DeviceIndex>(block.device)});
}

double Allocator::getMemoryFraction(DeviceIndex device) { return of(device).fraction; }

void Allocator::setMemoryFraction(double fraction, DeviceIndex device) {
  TORCH_CHECK(fraction >= 0 && fraction <= 1, "warmpool: the fraction ", fraction,
              " is not between 0 and 1");
  const auto total = static_cast<double>(getMemoryInfo(device).second);
  check(bridge_.set_limit(device, std::max<size_t>(1, static_cast<size_t>(fraction * total))));
  of(device).fraction = fraction;
}

// cuDNN's search for an algorithm asks for the largest possible block. Pages move, so all free
// memory counts as one block.
void Allocator::cacheInfo(DeviceIndex device, size_t* largest) {
  const auto [free, total] = getMemoryInfo(device);
  const PoolFigures pool = read_figures(device);
  const auto limit = static_cast<size_t>(of(device).fraction * static_cast<double>(total));
  const size_t below_limit = limit - std::min(limit, pool.reserved_bytes);
  *largest = std::max(*largest, pool.free_bytes + std::min(free, below_limit));
}

caching::SnapshotInfo Allocator::snapshot(MempoolId_t pool, bool with_traces) {
  caching::SnapshotInfo info = native_.snapshot(pool, with_traces);
  if (!tracker_ || pool != MempoolId_t{0, 0}) return info;
  for (const Block& block : tracker_->list()) info.segments.push_back(as_segment(block));
  std::sort(info.segments.begin(), info.segments.end(),
            [](const auto& a, const auto& b) { return a.address < b.address; });
  return info;
}

void Allocator::recordHistory(bool enabled, caching::CreateContextFn recorder, size_t most_entries,
                              caching::RecordContext when, bool clear,
                              const std::vector<std::string>& skipped) {
  if (enabled) {
    TORCH_WARN_ONCE(
        "warmpool: PyTorch's memory history covers only the pools of graphs; set WARMPOOL_RECORD "
        "and WARMPOOL_STACKS for the rest");
  }
  native_.recordHistory(enabled, recorder, most_entries, when, clear, skipped);
}

}  // namespace warmpool::python
