// Counting an arena's blocks. The block map is read with no lock, so a hit does not notice.
#include <algorithm>
#include <bit>

#include "base/printable.hpp"
#include "base/text.hpp"
#include "pool/arena.hpp"

namespace warmpool {
namespace {

constexpr std::size_t kMostHoldersNamed = 3;

class CensusTaker {
 public:
  CensusTaker(Census& census, bool list_blocks) : census_(census), list_blocks_(list_blocks) {}

  void count(Address region, Record record) {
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
          {{region + record.offset_in_region(), one.bytes}, record.stamp().label()});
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

Census Arena::census(bool list_blocks) {
  Census census;
  CensusTaker taker(census, list_blocks);
  const StreamSlots before = shared_->lock()->streams.slots;
  Address next = Address::null;  // Two slabs may share a region.
  for (const Extent range : footprint().ranges.list()) {
    Address region = round_down(range.begin, kRegion);
    if (parts_.fit == Fit::whole) {
      taker.count(region, blocks().at(range.begin));
      continue;
    }
    for (region = std::max(region, next); region < range.end(); region = region + kRegion) {
      for (const Slot& slot : blocks().slots_of(region)) {
        taker.count(region, slot.load(std::memory_order_acquire));
      }
    }
    next = region;
  }
  taker.fill_in_sizes_and_labels();
  const auto shared = shared_->lock();
  shared->streams.slots.recycle(before, taker.fill_in_streams(shared->streams.slots));
  return census;
}

FreeMemory Arena::free_memory() {
  const auto shared = shared_->lock();
  FreeMemory free = shared->streams.free_memory();
  free.largest_span = std::max(free.largest_span, shared->zones.largest_span());
  return free;
}

void Arena::add_latencies(Latency& sum) { shared_->lock()->streams.add_latencies(sum); }

std::string Census::largest_holders() const {
  std::map<LabelId, Count> by_tag;
  for (const auto& [label, count] : by_label) by_tag[labels::without_stack(label)].add(count);
  const Bytes untagged = by_tag[LabelId::none].bytes;
  by_tag.erase(LabelId::none);
  std::vector<std::pair<LabelId, Count>> tags(by_tag.begin(), by_tag.end());
  std::ranges::stable_sort(tags, std::greater(), [](const auto& tag) { return tag.second.bytes; });
  std::string text;
  Bytes rest = all.bytes - untagged;
  for (const auto& [tag, count] : std::span(tags).first(std::min(tags.size(), kMostHoldersNamed))) {
    text += (text.empty() ? "" : ", ") + to_text(count.bytes) + " in " +
            count_of(count.blocks, "block") + " tagged " + excerpt(labels::tag_text(tag));
    rest -= count.bytes;
  }
  if (rest != 0) {
    text +=
        ", " + to_text(rest) + " under " + count_of(tags.size() - kMostHoldersNamed, "other tag");
  }
  if (!text.empty() && untagged != 0) text += ", " + to_text(untagged) + " untagged";
  return text;
}

}  // namespace warmpool
