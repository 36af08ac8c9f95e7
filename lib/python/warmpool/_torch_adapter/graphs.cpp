#include "allocator.hpp"

namespace warmpool::python {

void Allocator::begin_capture(int device) {
  tracker_->begin_capture(device);
  pinned_.begin_capture();
}

void Allocator::end_capture(int device) {
  tracker_->end_capture(device);
  pinned_.end_capture();
}

// Otherwise the blocks that are set aside for a failed capture would pile up for good.
void Allocator::end_failed_captures(int device) {
  for (int left = of(device).pools.end_failed_captures(); left != 0; --left) end_capture(device);
}

void Allocator::beginAllocateToPool(DeviceIndex device, MempoolId_t pool, StreamFilter filter) {
  // A graph calls this before its capture has begun, so only a graph's filter refuses the caller's
  // stream.
  const bool is_capture = !filter(runtime_.current_stream(device));
  of(device).pools.begin(pool, filter, is_capture);
  if (is_capture) begin_capture(device);
}

void Allocator::endAllocateToPool(DeviceIndex device, MempoolId_t pool) {
  if (of(device).pools.end(pool)) end_capture(device);
}

#if TORCH_VERSION_MINOR >= 13
// A conditional node calls endAllocateToPool and beginAllocateToPool while its capture goes on, so
// these two mark the capture's real extent.
void Allocator::markCaptureBegin(DeviceIndex device) {
  native_.markCaptureBegin(device);
  begin_capture(device);
}

void Allocator::markCaptureEnd(DeviceIndex device) {
  native_.markCaptureEnd(device);
  end_capture(device);
}
#endif

void Allocator::createOrIncrefPool(DeviceIndex device, MempoolId_t pool,
                                   std::shared_ptr<caching::CUDAAllocator> source) {
  of(device).pools.retain(pool, std::move(source));
}

void Allocator::releasePool(DeviceIndex device, MempoolId_t pool) {
  of(device).pools.release(pool);
}

caching::CheckpointDelta Allocator::setCheckpointPoolState(
    DeviceIndex device, std::shared_ptr<caching::AllocatorState> state) {
  caching::CheckpointDelta delta = native_.setCheckpointPoolState(device, std::move(state));
  // torch.compile knows the storages that own memory by the current allocator's deleter.
  for (c10::DataPtr& block : delta.dataptrs_allocd) {
    TORCH_CHECK(block.compare_exchange_deleter(native_.raw_deleter(), raw_deleter()),
                "warmpool: a restored block has an unknown deleter");
  }
  count_private_pools();
  return delta;
}

void Allocator::count_private_pools() {
  for (DeviceIndex device = 0; device < device_count(); ++device) {
    if (!of(device).pools.ever_used()) continue;
    const caching::DeviceStats stats = native_.getDeviceStats(device);
    tracker_->set_private_usage(device,
                                {stats.allocation[0].current, stats.allocated_bytes[0].current,
                                 stats.requested_bytes[0].current});
  }
}

}  // namespace warmpool::python
