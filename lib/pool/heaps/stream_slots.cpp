#include "pool/heaps/stream_slots.hpp"

namespace warmpool {

StreamSlot StreamSlots::find(StreamId id) const noexcept {
  if (id == StreamId::streamless) return StreamSlot::none;
  std::size_t slot = 1;
  while (slot < kStreamSlots - 1 && entries_[slot].id != id) ++slot;
  return static_cast<StreamSlot>(slot);
}

StreamSlot StreamSlots::join(StreamId id) noexcept {
  StreamSlot slot = find(id);
  if (slot == StreamSlot::others) slot = find(StreamId::none);
  Entry& entry = entries_[static_cast<std::size_t>(slot)];
  if (slot != StreamSlot::none && slot != StreamSlot::others) entry.id = id;
  ++entry.lanes;
  ++entry.joins;
  return slot;
}

void StreamSlots::leave(StreamSlot slot) noexcept {
  --entries_[static_cast<std::size_t>(slot)].lanes;
}

void StreamSlots::recycle(const StreamSlots& before,
                          const std::bitset<kStreamSlots>& in_use) noexcept {
  for (std::size_t slot = 0; slot < kStreamSlots; ++slot) {
    const Entry& earlier = before.entries_[slot];
    if (!in_use[slot] && earlier.lanes == 0 && earlier.joins == entries_[slot].joins) {
      entries_[slot].id = StreamId::none;
    }
  }
}

}  // namespace warmpool
