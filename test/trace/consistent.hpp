#pragma once

#include <vector>

#include "record/trace/recording.hpp"

namespace warmpool {

// Whether a recording keeps every promise that its users rely on.
inline bool is_consistent(const Recording& recording) {
  using Op = RecordedEvent::Op;
  std::vector<const RecordedEvent*> live;
  std::uint64_t nanoseconds = 0;
  for (const RecordedEvent& event : recording.events) {
    if (event.nanoseconds < nanoseconds || event.thread >= recording.threads ||
        event.pool >= recording.pools.size() || event.label >= recording.labels.size() ||
        (event.stream >= recording.streams && event.stream != RecordedEvent::kNoStream)) {
      return false;
    }
    nanoseconds = event.nanoseconds;
    if (event.op == Op::allocate) {
      if (event.block != live.size() || event.bytes > recording.peak_live_bytes) return false;
      live.push_back(&event);
    } else if (event.op == Op::free) {
      const RecordedEvent* allocation = event.block < live.size() ? live[event.block] : nullptr;
      if (allocation == nullptr || allocation->bytes != event.bytes ||
          allocation->label != event.label || allocation->pool != event.pool) {
        return false;
      }
      live[event.block] = nullptr;
    }
  }
  return !recording.events.empty() && live.size() == recording.blocks;
}

}  // namespace warmpool
