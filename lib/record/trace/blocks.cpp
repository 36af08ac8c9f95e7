#include "record/trace/blocks.hpp"

#include <algorithm>
#include <array>
#include <cstring>

namespace warmpool::recorder {
namespace {

class BlockWriter {
 public:
  BlockWriter(std::string& bytes, BlockKind kind, const Clock& clock) : bytes_(bytes) {
    bytes_.assign(kBlockHeaderBytes, static_cast<char>(kind));
    number(clock.ticks());
    number(clock.nanoseconds());
  }
  BlockWriter(const BlockWriter&) = delete;
  BlockWriter& operator=(const BlockWriter&) = delete;
  ~BlockWriter() {
    const auto size = static_cast<std::uint32_t>(bytes_.size() - kBlockHeaderBytes);
    std::memcpy(&bytes_[1], &size, sizeof size);
  }

  BlockWriter& number(std::uint64_t value) {
    std::array<char, kMaxNumberBytes> code{};
    bytes_.append(code.data(), put_number(code.data(), value));
    return *this;
  }

  BlockWriter& bytes(std::string_view value) {
    number(value.size());
    bytes_ += value;
    return *this;
  }

  BlockWriter& text(std::string_view value) { return bytes(value.substr(0, kMaxTextBytes)); }

 private:
  std::string& bytes_;
};

constexpr std::size_t kBatch = 64;

}  // namespace

std::string start_block(const Clock& clock, const std::string& command, bool simulated) {
  std::string block;
  BlockWriter(block, BlockKind::start, clock).number(simulated ? 1 : 0).text(command);
  std::string head(kMagic);
  head.append(reinterpret_cast<const char*>(&kVersion), sizeof kVersion);
  return head + block;
}

std::string pool_block(const Clock& clock, const RecordedPool& pool) {
  std::string block;
  BlockWriter(block, BlockKind::pool, clock)
      .number(static_cast<std::uint64_t>(pool.kind))
      .number(static_cast<std::uint64_t>(std::max(pool.device, 0)))
      .number(pool.total_bytes)
      .text(pool.device_name)
      .text(pool.backing)
      .text(pool.device_uuid)
      .text(pool.device_bus_id);
  return block;
}

std::string conditions_block(const Clock& clock, std::uint16_t pool, const Conditions& conditions) {
  const auto plus_one = [](const std::optional<std::uint64_t>& bytes) {
    return bytes ? std::min(*bytes, kMaxConditionBytes - 1) + 1 : 0;
  };
  std::string block;
  BlockWriter(block, BlockKind::conditions, clock)
      .number(pool)
      .number(plus_one(conditions.limit_bytes))
      .number(std::min(conditions.beside_bytes, kMaxConditionBytes))
      .number(std::min(conditions.headroom_bytes, kMaxConditionBytes))
      .number(plus_one(conditions.outside_bytes))
      .number(conditions.other_pools_bytes)
      .number(conditions.page_bytes)
      .number((conditions.limit_set_by_call ? kLimitSetByCall : 0) |
              (conditions.preloaded ? kPreloaded : 0) | (conditions.has_stacks ? kHasStacks : 0) |
              (conditions.limit_is_quota ? kLimitIsQuota : 0) |
              (conditions.has_unpooled ? kHasUnpooled : 0));
  return block;
}

std::string thread_block(const Clock& clock, std::uint32_t number, std::string_view name) {
  std::string block;
  BlockWriter(block, BlockKind::thread, clock).number(number).text(name);
  return block;
}

std::string label_block(const Clock& clock, std::uint32_t number, const Label& label) {
  std::string block;
  {
    BlockWriter writer(block, BlockKind::label, clock);
    const std::size_t frames = std::min(label.stack.size(), kMaxStackFrames);
    writer.number(number).text(label.tag).number(frames);
    for (std::size_t frame = 0; frame < frames; ++frame) writer.text(label.stack[frame]);
  }
  return block;
}

std::string mark_block(const Clock& clock, BlockKind kind, std::uint64_t ticks) {
  std::string block;
  BlockWriter(block, kind, clock).number(ticks);
  return block;
}

void EventEncoder::add(std::span<const RawEvent> slots) {
  for (std::size_t first = 0; first < slots.size(); first += kBatch) {
    add_batch(slots.subspan(first, std::min(kBatch, slots.size() - first)));
  }
}

void EventEncoder::add_batch(std::span<const RawEvent> slots) {
  constexpr std::size_t kMostFields = 6;
  constexpr auto kFree = static_cast<unsigned>(RecordedEvent::Op::free);
  std::array<char, kBatch * kMaxNumberBytes> time_bytes;
  std::array<char, kBatch * kMaxNumberBytes * kMostFields> field_bytes;
  char* times = time_bytes.data();
  char* fields = field_bytes.data();
  RawEvent last = last_;  // A copy, which the bytes written cannot alias.
  for (const RawEvent& slot : slots) {
    const std::uint64_t ticks = std::max(slot.ticks, last.ticks);
    times = put_number(times, ticks - last.ticks);
    last.ticks = ticks;

    char* const first = fields++;
    unsigned code = slot.op;
    if (slot.took_nanoseconds != 0) {
      code |= kHasTook;
      fields = put_number(fields, slot.took_nanoseconds);
    }
    if (slot.op != kFreeTook) {
      if (slot.pool != last.pool) {
        code |= kNewPool;
        fields = put_number(fields, last.pool = slot.pool);
      }
      if (slot.stream != last.stream) {
        code |= kNewStream;
        fields = put_number(fields, (last.stream = slot.stream) + 1);
      }
      auto step = static_cast<std::int64_t>(slot.address - last.address);
      if (step % kAlignment == 0) {
        code |= kAligned;
        step /= kAlignment;
      }
      fields = put_number(fields, zigzag(static_cast<std::uint64_t>(step)));
      last.address = slot.address;
    }
    if (slot.op != kFreeTook && slot.op != kFree) {
      fields = put_number(fields, slot.bytes);
      if (slot.label != last.label) {
        code |= kNewLabel;
        fields = put_number(fields, last.label = slot.label);
        if (slot.label != 0) labels_.push_back(slot.label);
      }
    }
    *first = static_cast<char>(code);
  }
  last_ = last;
  count_ += slots.size();
  times_.append(time_bytes.data(), static_cast<std::size_t>(times - time_bytes.data()));
  fields_.append(field_bytes.data(), static_cast<std::size_t>(fields - field_bytes.data()));
}

void EventEncoder::clear() noexcept {
  times_.clear();
  fields_.clear();
  labels_.clear();
  count_ = 0;
  last_ = {};
}

void EventEncoder::make_block(std::string& block, const Clock& clock, std::uint32_t thread) const {
  BlockWriter(block, BlockKind::events, clock)
      .number(thread)
      .number(count_)
      .bytes(times_)
      .bytes(fields_);
}

}  // namespace warmpool::recorder
