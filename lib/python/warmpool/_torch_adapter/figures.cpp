// What PyTorch asks about memory, and its limit.
#include "allocator.hpp"

namespace warmpool::python {
namespace {

// Fills in only the total, and not PyTorch's separate figures for small and large blocks.
c10::CachingAllocator::StatArray as_stats(const Gauge& gauge) {
  return {{{gauge.current, gauge.peak, gauge.added, gauge.removed}}};
}

}  // namespace

caching::DeviceStats Allocator::getDeviceStats(DeviceIndex device) {
  const PoolFigures pool = of(device).reserve.read();
  const Gauges gauges = tracker_->gauges(device);
  caching::DeviceStats stats;
  stats.allocation = stats.active = as_stats(gauges.blocks);
  stats.allocated_bytes = stats.active_bytes = as_stats(gauges.bytes);
  stats.requested_bytes = as_stats(gauges.requested_bytes);
  stats.reserved_bytes = as_stats(of(device).reserve.gauge());
#if TORCH_VERSION_MINOR >= 13
  if (of(device).pools.ever_used()) {
    stats.reserved_bytes_by_private_pools =
        native_.getDeviceStats(device).reserved_bytes_by_private_pools;
  }
#endif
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
  of(device).reserve.change_gauge(Gauge::reset_totals);
  tracker_->change_gauges(device, Gauge::reset_totals);
  native_.resetAccumulatedStats(device);
}

void Allocator::resetPeakStats(DeviceIndex device) {
  of(device).reserve.change_gauge(Gauge::reset_peak);
  tracker_->change_gauges(device, Gauge::reset_peak);
  native_.resetPeakStats(device);
}

void Allocator::tell_profiler(const Block& block, int sign) {
  size_t reserved = 0;
  try {
    reserved = of(block.device).reserve.read().reserved_bytes;
  } catch (const c10::Error&) {  // A free must not throw, and the event is of use without it.
  }
  c10::reportMemoryUsageToProfiler(
      block.data, sign * static_cast<int64_t>(rounded(block.bytes)),
      static_cast<size_t>(tracker_->gauges(block.device).bytes.current), reserved,
      {c10::kCUDA, static_cast<DeviceIndex>(block.device)});
}

// The observers come last, because one may save a snapshot with the history's entry in it.
void Allocator::tell_of_shortage(const Block& block) {
  Device& device = of(block.device);
  const auto index = static_cast<DeviceIndex>(block.device);
  const auto [free, total] = getMemoryInfo(index);
  ++device.refusals;
  if (history_.is_on()) tell_history_of_reserved(block.device);
  history_.trace().add(Trace::entry(TraceEntry::OOM, block.device, free, block.bytes, block.stream,
                                    stack_of(block)));
  c10::reportOutOfMemoryToProfiler(static_cast<int64_t>(block.bytes),
                                   static_cast<size_t>(tracker_->gauges(index).bytes.current),
                                   device.reserve.read().reserved_bytes, {c10::kCUDA, index});
  std::unique_lock lock(mutex_);
  const std::vector<caching::OutOfMemoryObserver> observers = observers_;
  lock.unlock();
  for (const caching::OutOfMemoryObserver& observer : observers) {
    observer(block.device, block.bytes, device.reserve.allowed_of(total), free);
  }
}

void Allocator::attachOutOfMemoryObserver(caching::OutOfMemoryObserver observer) {
  const std::lock_guard lock(mutex_);
  observers_.push_back(std::move(observer));
}

double Allocator::getMemoryFraction(DeviceIndex device) { return of(device).reserve.fraction(); }

void Allocator::setMemoryFraction(double fraction, DeviceIndex device) {
  TORCH_CHECK(fraction >= 0 && fraction <= 1, "warmpool: the fraction ", fraction,
              " is not between 0 and 1");
  of(device).reserve.set_fraction(fraction, getMemoryInfo(device).second);
}

// cuDNN's search for an algorithm asks for the largest possible block. Pages move, so all free
// memory counts as one block.
void Allocator::cacheInfo(DeviceIndex device, size_t* largest) {
  const auto [free, total] = getMemoryInfo(device);
  const PoolFigures pool = of(device).reserve.read();
  const size_t limit = of(device).reserve.allowed_of(total);
  const size_t below_limit = limit - std::min(limit, pool.reserved_bytes);
  *largest = std::max(*largest, pool.free_bytes + std::min(free, below_limit));
  is_searching_ = true;
}

}  // namespace warmpool::python
