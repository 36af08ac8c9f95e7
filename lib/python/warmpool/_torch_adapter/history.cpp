#include "history.hpp"

namespace warmpool::python {
namespace {

constexpr size_t kLargestSmallSegment = size_t{1} << 20;

// A layout's segment holds the tensors of many streams. In a history they all get the default
// stream's other handle, cudaStreamLegacy. The visualiser joins only ranges with the same stream,
// and drops the stream from the entries, but not from the segments, if all have the handle zero.
void* layouts_stream() { return reinterpret_cast<void*>(1); }

Range range_of(const Block& block) {
  return {reinterpret_cast<std::uintptr_t>(block.data), rounded(block.bytes)};
}

// Adds a tensor, or a range without one, after the segments' last address.
void append(std::vector<SegmentInfo>& segments, int device, Range range, const Block* tensor,
            void* stream) {
  const bool continues = !segments.empty() && segments.back().stream == stream &&
                         segments.back().address + segments.back().total_size == range.address;
  SegmentInfo& segment = continues ? segments.back() : segments.emplace_back();
  if (!continues) segment.address = range.address;
  segment.device = static_cast<c10::DeviceIndex>(device);
  segment.stream = stream;
  segment.total_size += range.bytes;
  segment.is_large = segment.total_size > kLargestSmallSegment;
  segment.is_expandable = true;

  auto& block = segment.blocks.emplace_back();
  block.size = range.bytes;
  if (tensor == nullptr) return;
  block.requested_size = tensor->bytes;
  block.allocated = block.active = true;
  block.context_when_allocated = stack_of(*tensor);
  segment.active_size = segment.allocated_size += range.bytes;
  segment.requested_size += tensor->bytes;
}

}  // namespace

void History::configure(TraceOptions options, const std::vector<Block>& live) {
  const std::lock_guard lock(mutex_);
  const bool was_on = is_on();
  trace_.configure(std::move(options));
  if (was_on == is_on()) return;
  layouts_.clear();
  if (!is_on()) return;
  for (const Block& block : live) layouts_[block.device].occupy(range_of(block));
}

void History::allocated(const Block& block) {
  const std::lock_guard lock(mutex_);
  add_changes(block.device, layouts_[block.device].occupy(range_of(block)), stack_of(block));
  trace_.add(Trace::entry(TraceEntry::ALLOC, block, stack_of(block)));
}

void History::freed(const Block& block, const Stack& stack) {
  const std::lock_guard lock(mutex_);
  layouts_[block.device].vacate(range_of(block));
  trace_.add_free(block, stack);
}

void History::add_private(const TraceEntry& entry) {
  const std::lock_guard lock(mutex_);
  // The adapter adds the entry for a shortage, once its retry has failed too.
  if (!is_on() || entry.action_ == TraceEntry::OOM) return;
  if (entry.action_ == TraceEntry::SEGMENT_ALLOC) {
    add_changes(entry.device_, layouts_[entry.device_].exclude({entry.addr_, entry.size_}),
                entry.context_);
  }
  trace_.add(entry);
}

void History::set_reserved(int device, size_t bytes) {
  const std::lock_guard lock(mutex_);
  if (is_on()) add_changes(device, layouts_[device].resize(bytes), nullptr);
}

std::vector<SegmentInfo> History::segments(int device, const std::vector<Block>& live,
                                           size_t reserved) {
  const std::lock_guard lock(mutex_);
  Layout momentary;
  Layout& layout = is_on() ? layouts_[device] : momentary;
  std::vector<std::pair<Range, const Block*>> pieces;
  for (const Block& block : live) {
    if (block.device != device) continue;
    pieces.emplace_back(range_of(block), &block);
    momentary.occupy(range_of(block));
  }
  add_changes(device, layout.resize(reserved), nullptr);
  for (const Range& range : layout.unused()) pieces.emplace_back(range, nullptr);
  std::sort(pieces.begin(), pieces.end(),
            [](const auto& a, const auto& b) { return a.first.address < b.first.address; });

  std::vector<SegmentInfo> segments;
  for (const auto& [range, tensor] : pieces) {
    void* const own_stream = tensor != nullptr ? tensor->stream : nullptr;
    append(segments, device, range, tensor, is_on() ? layouts_stream() : own_stream);
  }
  return segments;
}

void History::add_changes(int device, const Layout::Changes& changes, const Stack& stack) {
  for (const auto& [is_added, range] : changes) {
    trace_.add(Trace::entry(is_added ? TraceEntry::SEGMENT_MAP : TraceEntry::SEGMENT_UNMAP, device,
                            range.address, range.bytes, layouts_stream(), stack));
  }
}

}  // namespace warmpool::python
