// PyTorch's memory history and the segments of its snapshots, for the devices.
#pragma once

#include "layout.hpp"
#include "trace.hpp"

namespace warmpool::python {

using c10::CachingDeviceAllocator::SegmentInfo;

// Make the calls that take blocks under the tracker's lock, so that they see every block once.
class History {
 public:
  void configure(TraceOptions options, const std::vector<Block>& live);
  [[nodiscard]] bool is_on() const { return trace_.is_on(); }
  Trace& trace() { return trace_; }

  void allocated(const Block& block);
  void freed(const Block& block, const Stack& stack);
  // An entry of PyTorch's own allocator, which lays out the private pools.
  void add_private(const TraceEntry& entry);
  // `bytes` is what is reserved outside the private pools.
  void set_reserved(int device, size_t bytes);

  // Segments of `reserved` bytes in all, with the device's blocks among `live` in them.
  std::vector<SegmentInfo> segments(int device, const std::vector<Block>& live, size_t reserved);

 private:
  void add_changes(int device, const Layout::Changes& changes, const Stack& stack);

  Trace trace_;
  std::mutex mutex_;  // Taken after the tracker's and PyTorch's, and before the trace's.
  std::map<int, Layout> layouts_;  // They are kept only while the history is on.
};

}  // namespace warmpool::python
