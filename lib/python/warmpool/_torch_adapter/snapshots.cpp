// PyTorch's calls for snapshots and the memory history.
#include "allocator.hpp"

namespace warmpool::python {

caching::SnapshotInfo Allocator::snapshot(MempoolId_t pool, bool with_traces) {
  caching::SnapshotInfo info = native_.snapshot(pool, with_traces);
  if (!tracker_) return info;
  std::map<int, size_t> reserved;  // Outside the private pools, for each device that is listed.
  for (int device = 0; device < device_count() && pool == MempoolId_t{0, 0}; ++device) {
    if (of(device).used) reserved[device] = of(device).reserve.read().reserved_bytes;
  }
  for (const SegmentInfo& segment : info.segments) {
    const auto found = reserved.find(segment.device);
    if (found != reserved.end()) found->second -= std::min(found->second, segment.total_size);
  }

  tracker_->inspect([&](const std::vector<Block>& live) {
    for (const auto& [device, bytes] : reserved) {
      const std::vector<SegmentInfo> segments = history_.segments(device, live, bytes);
      info.segments.insert(info.segments.end(), segments.begin(), segments.end());
    }
    for (size_t device = 0; device < info.device_traces.size() && with_traces; ++device) {
      info.device_traces[device] = history_.trace().entries(static_cast<int>(device));
    }
  });
  std::sort(info.segments.begin(), info.segments.end(), [](const auto& a, const auto& b) {
    return std::pair(a.device, a.address) < std::pair(b.device, b.address);
  });
  return info;
}

void Allocator::recordHistory(bool enabled, CreateContextFn recorder, size_t most_entries,
                              RecordContext when, bool clear,
                              const std::vector<std::string>& skipped) {
  TORCH_CHECK(tracker_, "warmpool: there is no memory history before PyTorch has started CUDA");
  TraceOptions options{enabled, recorder, most_entries, when, clear, {}};
  for (const std::string& name : skipped) {
    options.skipped.insert(c10::CachingDeviceAllocator::parseTraceEntryAction(name));
  }
  // The history must hear of every private segment, so PyTorch's own allocator skips nothing.
  native_.recordHistory(enabled, recorder, most_entries, when, clear, {});
  if (enabled && !hears_private_pools_.exchange(true)) {
    native_.attachAllocatorTraceTracker(
        [this](const TraceEntry& entry) { history_.add_private(entry); });
  }
  tracker_->inspect([&](const std::vector<Block>& live) { history_.configure(options, live); });
}

// The pool does not tell when it grows or shrinks, so the history asks after each call that may
// have changed its size.
void Allocator::tell_history_of_reserved(int device) {
  const size_t reserved = of(device).reserve.read().reserved_bytes;
  const auto in_private_pools = static_cast<size_t>(
      of(device).pools.ever_used()
          ? native_.getDeviceStats(static_cast<DeviceIndex>(device)).reserved_bytes[0].current
          : 0);
  history_.set_reserved(device, reserved - std::min(reserved, in_private_pools));
}

void Allocator::pushCompileContext(std::string& context) {
  ThreadLabels::own().compile_contexts.push_back(context);
  native_.pushCompileContext(context);
}

void Allocator::popCompileContext() {
  std::vector<std::string>& contexts = ThreadLabels::own().compile_contexts;
  if (!contexts.empty()) contexts.pop_back();
  native_.popCompileContext();
}

void Allocator::setUserMetadata(const std::string& text) {
  ThreadLabels::own().metadata = text;
  native_.setUserMetadata(text);
}

#if TORCH_VERSION_MINOR >= 12
Stack Allocator::getContextForPointer(const void* data) {
  const std::optional<Block> block = find(data);
  return block ? stack_of(*block) : native_.getContextForPointer(data);
}
#endif

#if TORCH_VERSION_MINOR >= 14
void Allocator::annotateMemory(const void* data, const std::string& text) {
  const std::optional<Block> block = find(data);
  if (!block) return native_.annotateMemory(data, text);
  Trace& trace = history_.trace();
  TraceEntry entry =
      Trace::entry(TraceEntry::ANNOTATE, *block, trace.stack_for(RecordContext::ALLOC));
  entry.user_metadata_ = text;
  trace.add(std::move(entry));
}
#endif

}  // namespace warmpool::python
