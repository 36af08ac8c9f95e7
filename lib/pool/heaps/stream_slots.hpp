#pragma once

#include <array>
#include <bitset>

#include "heap/stamp.hpp"
#include "order/identity.hpp"

namespace warmpool {

// Which stream each slot stands for. A slot serves another once it has no lane and no live block.
// The shared heap's lock guards it.
class StreamSlots {
 public:
  // For a lane's opening and closing.
  StreamSlot join(StreamId id) noexcept;
  void leave(StreamSlot slot) noexcept;

  // `before` is a copy from before the walk that found no block outside `in_use`.
  void recycle(const StreamSlots& before, const std::bitset<kStreamSlots>& in_use) noexcept;

  [[nodiscard]] StreamSlot find(StreamId id) const noexcept;
  // StreamId::none unless the slot stands for one stream.
  [[nodiscard]] StreamId stream_of(StreamSlot slot) const noexcept {
    return entries_[static_cast<std::size_t>(slot)].id;
  }

 private:
  struct Entry {
    StreamId id = StreamId::none;
    int lanes = 0;
    std::uint64_t joins = 0;
  };

  std::array<Entry, kStreamSlots> entries_;
};

}  // namespace warmpool
