#include "pinned_allocator.hpp"

#include "capture_start.hpp"
#include "errors.hpp"
#include "forks.hpp"
#include "layout.hpp"

namespace warmpool::python {
namespace {

// Never destroyed: tensors outlive every static object.
PinnedAllocator* installed_for_host = nullptr;

// How many HostMemPools this thread has been told to allocate from.
thread_local constinit int host_routes = 0;

// The history has one list for the host, whichever device's pool a block is from.
constexpr int kHost = -1;

Block on_host(Block block) {
  block.device = kHost;
  return block;
}

// As in PyTorch, pinning creates a context only if the process has none.
int device_to_pin_for() {
  const std::optional<c10::DeviceIndex> device = c10::cuda::getDeviceIndexWithPrimaryContext();
  return device ? *device : c10::cuda::current_device();
}

void add_to(c10::CachingAllocator::Stat& stat, const Gauge& gauge) {
  stat.current += gauge.current;
  stat.peak += gauge.peak;
  stat.allocated += gauge.added;
  stat.freed += gauge.removed;
}

}  // namespace

PinnedAllocator& PinnedAllocator::install(const Bridge& bridge) {
  installed_for_host = new PinnedAllocator(*at::getHostAllocator(c10::kCUDA), bridge);
  at::setHostAllocator(c10::kCUDA, installed_for_host, UINT8_MAX);  // The highest priority.
  return *installed_for_host;
}

c10::DataPtr PinnedAllocator::allocate(size_t bytes) {
  if (host_routes != 0) return native_.allocate(bytes);
  Block block{.bytes = bytes};
  if (bytes != 0) take(block);
  c10::DataPtr owner(block.data, block.data, &delete_block, c10::kCPU);
  if (bytes != 0 && captures_ != 0) {
    // As in PyTorch, a graph keeps what is allocated in its capture, whether it is copied or not.
    const c10::cuda::CUDAStream stream = c10::cuda::getCurrentCUDAStream();
    if (is_capturing(stream)) record_event(block.data, block.data, stream);
  }
  return owner;
}

void PinnedAllocator::take(Block& block) {
  block.device = device_to_pin_for();
  watch_for_forks();
  block.stack = trace_.stack_for(RecordContext::STATE);
  int code = bridge_.allocate_pinned(block.device, block.bytes, true, &block.data);
  if (code == kOutOfMemory) {
    bridge_.relieve_shortage();
    code = bridge_.allocate_pinned(block.device, block.bytes, false, &block.data);
  }
  // It does not begin as a device's error does, which libraries answer with a smaller batch.
  TORCH_CHECK_WITH(OutOfMemoryError, code != kOutOfMemory, bridge_.last_error());
  check_call(bridge_, code);
  pools_.at(static_cast<size_t>(block.device)).used = true;
  tracker_.add(block, [&](const Block& added) {
    if (trace_.is_on())
      trace_.add(Trace::entry(TraceEntry::ALLOC, on_host(added), stack_of(added)));
  });
}

void PinnedAllocator::delete_block(void* data) {
  if (data == nullptr || in_forked_child) return;
  Trace& trace = installed_for_host->trace_;
  const Stack stack = trace.stack_for(RecordContext::ALL);
  installed_for_host->tracker_.free(data, [&](const Block& block) {
    if (trace.is_on()) trace.add_free(on_host(block), stack);
  });
}

void PinnedAllocator::copy_data(void* to, const void* from, size_t bytes) const {
  default_copy_data(to, from, bytes);
}

// The context is the storage's, and `data` may lie inside the block. A tensor that was made from
// a pointer, as by NumPy, has another context, and is known only by its block's first byte.
bool PinnedAllocator::record_event(void* data, void* context, c10::Stream stream) {
  const c10::cuda::CUDAStream user(stream);
  std::optional<Block> block = tracker_.note_use(context, user.stream());
  if (!block) block = tracker_.note_use(data, user.stream());
  if (!block) return native_.record_event(data, context, stream);
  const OnDevice scope(user.device_index(), user.stream());
  check_call(bridge_, bridge_.record_use(block->device, block->data, user.stream()));
  return true;
}

void PinnedAllocator::empty_cache() {
  if (in_forked_child) return;
  native_.empty_cache();
  if (is_starting_capture) return;  // See Note [Emptying the cache for a capture].
  std::vector<int> devices;
  // This is the last chance to see a peak.
  sample_pools([&](Pool& /*pool*/, int device) { devices.push_back(device); });
  for (const int device : devices) check_call(bridge_, bridge_.trim(device, true));
}

void PinnedAllocator::begin_capture() {
  ++captures_;
  for (int device = 0; device < kMostDevices; ++device) tracker_.begin_capture(device);
}

void PinnedAllocator::end_capture() {
  for (int device = 0; device < kMostDevices; ++device) tracker_.end_capture(device);
  --captures_;
}

template <typename Visit>
void PinnedAllocator::sample_pools(Visit visit) {
  const std::lock_guard lock(mutex_);
  for (int device = 0; device < kMostDevices; ++device) {
    Pool& pool = pools_[static_cast<size_t>(device)];
    if (!pool.used) continue;
    PoolFigures now{};
    check_call(bridge_, bridge_.read_figures(device, true, &now));
    pool.reserved.sample(now, 0);
    pool.slabs.add(static_cast<int64_t>(now.driver_allocations - pool.last.driver_allocations));
    pool.slabs.add(-static_cast<int64_t>(now.driver_frees - pool.last.driver_frees));
    pool.last = now;
    visit(pool, device);
  }
}

// To PyTorch, a host's "allocations" are what it has from the driver, and tensors are "active".
at::HostStats PinnedAllocator::get_stats() {
  at::HostStats stats = native_.get_stats();
  sample_pools([&](Pool& pool, int device) {
    const Gauges tensors = tracker_.gauges(device);
    add_to(stats.active_requests, tensors.blocks);
    add_to(stats.active_bytes, tensors.bytes);
    add_to(stats.allocations, pool.slabs);
    add_to(stats.allocated_bytes, pool.reserved.bytes);
    stats.num_host_alloc += pool.slabs.added;
    stats.num_host_free += pool.slabs.removed;
  });
  return stats;
}

void PinnedAllocator::change_gauges(void (*change)(Gauge&)) {
  sample_pools([&](Pool& pool, int device) {
    change(pool.reserved.bytes);
    change(pool.slabs);
    tracker_.change_gauges(device, change);
  });
}

void PinnedAllocator::reset_accumulated_stats() {
  native_.reset_accumulated_stats();
  change_gauges(Gauge::reset_totals);
}

void PinnedAllocator::reset_peak_stats() {
  native_.reset_peak_stats();
  change_gauges(Gauge::reset_peak);
}

#if TORCH_VERSION_MINOR >= 14
void PinnedAllocator::record_history(bool enabled, CreateContextFn recorder, size_t most_entries,
                                     RecordContext when, bool clear) {
  native_.record_history(enabled, recorder, most_entries, when, clear);
  trace_.configure({enabled, recorder, most_entries, when, clear, {}});
}

// A host's segment is one block. The pools' free memory is one more, as in a `Layout`.
std::vector<c10::CachingDeviceAllocator::HostSegmentInfo> PinnedAllocator::get_segments() {
  auto segments = native_.get_segments();
  size_t unused = 0;
  sample_pools([&](Pool& pool, int /*device*/) { unused += pool.last.reserved_bytes; });
  tracker_.inspect([&](const std::vector<Block>& live) {
    for (const Block& block : live) {
      auto& segment = segments.emplace_back();
      segment.address = reinterpret_cast<size_t>(block.data);
      segment.size = rounded(block.bytes);
#if TORCH_VERSION_MINOR >= 16
      segment.requested_size = block.bytes;
#endif
      segment.allocated = segment.active = true;
      segment.context_when_allocated = stack_of(block);
      unused -= std::min(unused, segment.size);
    }
  });
  if (unused != 0) {
    segments.emplace_back().address = Layout::kSpareAddress;
    segments.back().size = unused;
  }
  return segments;
}

std::vector<TraceEntry> PinnedAllocator::get_traces() {
  std::vector<TraceEntry> entries = native_.get_traces();
  for (TraceEntry& entry : trace_.entries(kHost)) entries.push_back(std::move(entry));
  std::stable_sort(entries.begin(), entries.end(),
                   [](const auto& a, const auto& b) { return a.time_.t_ < b.time_.t_; });
  return entries;
}
#endif

#if TORCH_VERSION_MINOR >= 16
void PinnedAllocator::begin_allocate_current_thread_to_pool(c10::MempoolId_t pool) {
  native_.begin_allocate_current_thread_to_pool(pool);
  ++host_routes;
}

void PinnedAllocator::end_allocate_current_thread_to_pool(c10::MempoolId_t pool) {
  native_.end_allocate_current_thread_to_pool(pool);
  --host_routes;
}
#endif

}  // namespace warmpool::python
