#pragma once

#include <string>
#include <vector>

#include "record/trace/blocks.hpp"

namespace warmpool {

// A recorded trace with chosen ticks and blocks, as `zstd -d` would leave it. It needs no recorder.
class CraftedTrace {
 public:
  using Op = RecordedEvent::Op;

  struct Event {
    std::uint64_t ticks = 0;
    Op op = Op::allocate;
    std::uint64_t address = 0;
    std::uint64_t bytes = 0;
    std::uint64_t stream = 7;
    std::uint16_t pool = 0;
  };
  static constexpr std::uint64_t kNoStream = UINT64_MAX;

  CraftedTrace& pool(const RecordedPool& pool = {}) {
    bytes += recorder::pool_block(clock_, pool);
    return *this;
  }

  CraftedTrace& events(std::uint32_t thread, const std::vector<Event>& events) {
    std::vector<recorder::RawEvent> slots;
    slots.reserve(events.size());
    for (const Event& event : events) {
      slots.push_back({event.ticks, event.address, event.bytes, event.stream, 0, 0, event.pool,
                       static_cast<std::uint8_t>(event.op)});
    }
    recorder::EventEncoder encoder;
    encoder.add(slots);
    std::string block;
    encoder.make_block(block, clock_, thread);
    bytes += block;
    return *this;
  }

  CraftedTrace& mark(std::uint64_t ticks, recorder::BlockKind kind = recorder::BlockKind::mark) {
    bytes += recorder::mark_block(clock_, kind, ticks);
    return *this;
  }

  std::string end() { return mark(UINT64_MAX, recorder::BlockKind::end).bytes; }

 private:
  recorder::Clock clock_;

 public:
  std::string bytes = recorder::start_block(clock_, "./app", false);
};

}  // namespace warmpool
