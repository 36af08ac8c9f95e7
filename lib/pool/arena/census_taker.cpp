#include "pool/arena/census_taker.hpp"

#include <algorithm>
#include <bit>

#include "base/text.hpp"

namespace warmpool {
namespace {

class CensusTaker {
 public:
  CensusTaker(Census& census, bool list_blocks) : census_(census), list_blocks_(list_blocks) {}

  void count(Address tract, Record record) {
    if (!record) return;
    const Census::Count one{record.size(), 1};
    const std::size_t row =
        one.bytes <= kLargestSmall
            ? size_class_of(one.bytes)
            : kSizeClasses + static_cast<unsigned>(std::bit_width(one.bytes - 1));
    sizes_[row].count.add(one);
    sizes_[row].example = one.bytes;
    streams_[static_cast<std::size_t>(record.stamp().stream())].add(one);
    labels_[static_cast<std::size_t>(record.stamp().label())].add(one);
    if (list_blocks_) {
      census_.blocks.push_back(
          {{tract + record.offset_in_tract(), one.bytes}, record.stamp().label()});
    }
  }

  void fill_in_sizes_and_labels() {
    for (const auto& [count, example] : sizes_) {
      if (count.blocks == 0) continue;
      census_.all.add(count);
      census_.by_size[example <= kLargestSmall ? block_size_for(example) : std::bit_ceil(example)] =
          count;
    }
    for (std::size_t label = 0; label < kLabelIds; ++label) {
      if (labels_[label].blocks != 0)
        census_.by_label[static_cast<LabelId>(label)] = labels_[label];
    }
  }

  // Returns the slots that blocks carry.
  std::bitset<kStreamSlots> fill_in_streams(const StreamSlots& slots) {
    std::bitset<kStreamSlots> in_use;
    for (std::size_t i = 0; i < kStreamSlots; ++i) {
      if (streams_[i].blocks == 0) continue;
      in_use.set(i);
      const auto slot = static_cast<StreamSlot>(i);
      census_.by_stream[slot == StreamSlot::none ? StreamId::streamless : slots.stream_of(slot)]
          .add(streams_[i]);
    }
    return in_use;
  }

 private:
  struct SizeCount {
    Census::Count count;
    Bytes example = 0;
  };

  Census& census_;
  bool list_blocks_;
  std::array<SizeCount, kSizeClasses + 64> sizes_{};
  std::array<Census::Count, kStreamSlots> streams_{};
  std::vector<Census::Count> labels_{kLabelIds};
};

}  // namespace

Census take_census(Tiers& tiers, bool list_blocks) {
  const ArenaParts& parts = tiers.parts;
  Census census;
  CensusTaker taker(census, list_blocks);
  const StreamSlots before = tiers.shared.lock()->streams.slots;
  Address next = Address::null;  // Two slabs may share a tract.
  for (const Extent range : parts.footprint.ranges.list()) {
    Address tract = round_down(range.begin, kTract);
    if (parts.fit == Fit::whole) {
      taker.count(tract, parts.blocks.at(range.begin));
      continue;
    }
    for (tract = std::max(tract, next); tract < range.end(); tract = tract + kTract) {
      for (const Slot& slot : parts.blocks.slots_of(tract)) {
        taker.count(tract, slot.load(std::memory_order_acquire));
      }
    }
    next = tract;
  }
  taker.fill_in_sizes_and_labels();
  const auto shared = tiers.shared.lock();
  const std::bitset<kStreamSlots> in_use = taker.fill_in_streams(shared->streams.slots);
  // A pause hides a region's blocks from the walk, and an unnamed free trusts its block's slot.
  if (!parts.kind.pausable) shared->streams.slots.recycle(before, in_use);
  return census;
}

FreeMemory count_free_memory(Tiers& tiers) {
  const auto shared = tiers.shared.lock();
  FreeMemory free = shared->streams.free_memory();
  free.largest_span = std::max(free.largest_span, shared->zones.largest_span());
  return free;
}

std::string explain_pointer(Tiers& tiers, Address address) {
  const Address start = tiers.backing->search_start(address);
  if (start == Address::null) return {};
  const Extent block = tiers.parts.blocks.block_around(start);
  if (!block.contains(address) || block.begin == address) {
    return "no live block is there, so it was probably freed already";
  }
  return formatted("it points {} into the block at {}\n  pass the pointer that allocate returned",
                   to_text(address - block.begin), to_text(block.begin));
}

}  // namespace warmpool
