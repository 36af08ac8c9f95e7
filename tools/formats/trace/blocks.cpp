#include "formats/trace/blocks.hpp"

#include <climits>
#include <cstring>
#include <optional>

#include "base/text.hpp"
#include "formats/trace/builder.hpp"
#include "record/trace/format.hpp"

namespace warmpool {
namespace {

using recorder::BlockKind;

std::uint32_t word_at(std::string_view bytes, std::size_t offset) {
  std::uint32_t word = 0;
  std::memcpy(&word, &bytes[offset], sizeof word);
  return word;
}

class Collector {
 public:
  explicit Collector(std::uint32_t version) : version_(version) {
    blocks_.recording.pools.clear();
    blocks_.recording.cut_off = true;
  }

  void add(std::size_t number, std::string_view bytes) {
    if (!blocks_.recording.cut_off) throw TraceFault{0, "it follows the end of the trace"};
    BlockReader block(bytes.substr(recorder::kBlockHeaderBytes));
    const std::uint64_t ticks = block.number();
    const std::uint64_t nanoseconds = block.number();
    // The longest stretch measures a tick best.
    if (ticks > calibrated_at_) {
      calibrated_at_ = ticks;
      blocks_.nanoseconds_per_tick = static_cast<double>(nanoseconds) / static_cast<double>(ticks);
    }
    switch (static_cast<BlockKind>(bytes.front())) {
      case BlockKind::start:
        blocks_.recording.simulated = block.number() != 0;
        blocks_.recording.command = block.bytes();
        return;
      case BlockKind::pool:
        return add_pool(block);
      case BlockKind::conditions:
        return set_conditions(block);
      case BlockKind::thread:
        return name_thread(block);
      case BlockKind::label:
        return add_label(block);
      case BlockKind::events:
        return add_events(block, number);
      case BlockKind::end:
        blocks_.recording.cut_off = false;
        [[fallthrough]];
      case BlockKind::mark:
        blocks_.mark = block.number();
        return;
    }
    // A later writer may add kinds of block that an earlier reader can do without.
  }

  TraceBlocks finish() && { return std::move(blocks_); }

 private:
  [[nodiscard]] MemoryKind kind_of(std::uint64_t number) const {
    if (version_ == 1) return number != 0 ? MemoryKind::pinned : MemoryKind::device;
    if (number >= kMemoryKinds.size()) {
      throw TraceFault{0, formatted("the pool has the unknown kind of memory {}", number)};
    }
    return static_cast<MemoryKind>(number);
  }

  void add_pool(BlockReader& block) {
    std::vector<RecordedPool>& pools = blocks_.recording.pools;
    if (pools.size() == recorder::kMaxPools) throw too_many("pools", recorder::kMaxPools);
    RecordedPool& pool = pools.emplace_back();
    pool.kind = kind_of(block.number());
    pool.device = static_cast<int>(block.number(INT_MAX));
    pool.total_bytes = block.number();
    pool.device_name = block.bytes();
    pool.backing = block.bytes();
    if (version_ == 1 || block.is_at_end()) return;
    pool.device_uuid = block.bytes();
    pool.device_bus_id = block.bytes();
  }

  void set_conditions(BlockReader& block) {
    std::vector<RecordedPool>& pools = blocks_.recording.pools;
    const std::uint64_t pool = block.number();
    if (pool >= pools.size()) throw TraceFault{0, formatted("it names the unknown pool {}", pool)};
    const auto bytes = [&] { return block.number(recorder::kMaxConditionBytes); };
    const auto less_one = [](std::uint64_t number) {
      return number != 0 ? std::optional(number - 1) : std::nullopt;
    };
    Conditions& conditions = pools[pool].conditions;
    conditions.limit_bytes = less_one(bytes());
    conditions.beside_bytes = bytes();
    conditions.headroom_bytes = bytes();
    conditions.outside_bytes = less_one(bytes());
    conditions.other_pools_bytes = bytes();
    conditions.page_bytes = bytes();
    const std::uint64_t flags = block.number();
    conditions.limit_set_by_call = (flags & recorder::kLimitSetByCall) != 0;
    conditions.preloaded = (flags & recorder::kPreloaded) != 0;
    conditions.has_stacks = (flags & recorder::kHasStacks) != 0;
    conditions.limit_is_quota = (flags & recorder::kLimitIsQuota) != 0;
    conditions.has_unpooled = (flags & recorder::kHasUnpooled) != 0;
  }

  void name_thread(BlockReader& block) {
    const std::uint32_t thread = threads_(block.number());
    blocks_.thread_names.resize(threads_.size());
    blocks_.thread_names[thread] = block.bytes();
  }

  void add_label(BlockReader& block) {
    Label& label = blocks_.labels[static_cast<std::uint32_t>(block.number(UINT32_MAX))];
    if (blocks_.labels.size() > kMaxTraceNames) throw too_many("labels", kMaxTraceNames);
    label.tag = block.bytes();
    label.stack.resize(block.number(recorder::kMaxStackFrames));
    frames_ += label.stack.size();
    if (frames_ > kMaxTraceStackFrames) throw too_many("stack frames", kMaxTraceStackFrames);
    for (std::string& frame : label.stack) frame = block.bytes();
  }

  void add_events(BlockReader& block, std::size_t number) {
    const std::uint32_t thread = threads_(block.number());
    EventBlock events{number, block.number(), std::string(block.bytes()),
                      std::string(block.bytes())};
    if (events.events > events.times.size() || events.events == 0) BlockReader::damaged();
    blocks_.events += events.events;
    if (blocks_.events > kMaxTraceEvents) throw too_many("events", kMaxTraceEvents);
    blocks_.threads.resize(threads_.size());
    blocks_.threads[thread].push_back(std::move(events));
  }

  std::uint32_t version_;
  TraceBlocks blocks_;
  Numbering<std::uint64_t> threads_{"threads"};
  std::size_t frames_ = 0;
  std::uint64_t calibrated_at_ = 0;
};

// Returns nothing if the file ends before the version does.
std::optional<std::uint32_t> take_version(TraceInput& input) {
  const std::size_t size = recorder::kMagic.size() + sizeof recorder::kVersion;
  const std::string_view head = input.peek(size);
  if (head.size() < size) return std::nullopt;
  const std::uint32_t version = word_at(head, recorder::kMagic.size());
  if (version < recorder::kOldestVersion || version > recorder::kVersion) {
    throw TraceFault{
        0, formatted("the trace has format version {}, and this warmpool reads versions {} to {}{}",
                     version, recorder::kOldestVersion, recorder::kVersion,
                     version > recorder::kVersion ? "; use a newer warmpool" : "")};
  }
  input.consume(size);
  return version;
}

std::optional<std::string_view> peek_block(TraceInput& input) {
  const std::string_view header = input.peek(recorder::kBlockHeaderBytes);
  if (header.size() < recorder::kBlockHeaderBytes) return std::nullopt;
  if (header.front() == recorder::kMagic.front()) {
    throw TraceFault{0, "another trace starts here; traces cannot be joined"};
  }
  const std::size_t size = recorder::kBlockHeaderBytes + word_at(header, 1);
  if (size > recorder::kMaxBlockBytes) BlockReader::damaged();
  const std::string_view block = input.peek(size);
  return block.size() < size ? std::nullopt : std::optional(block.substr(0, size));
}

}  // namespace

std::string_view BlockReader::bytes() {
  const std::uint64_t size = number();
  if (size > rest_.size()) damaged();
  const std::string_view value = rest_.substr(0, size);
  rest_.remove_prefix(size);
  return value;
}

void BlockReader::damaged() { throw TraceFault{0, "it is damaged"}; }

TraceBlocks read_blocks(TraceInput& input) {
  const std::optional<std::uint32_t> version = take_version(input);
  Collector collector(version.value_or(recorder::kVersion));
  if (!version) return std::move(collector).finish();
  std::size_t number = 1;
  try {
    for (; const auto block = peek_block(input); ++number) {
      collector.add(number, *block);
      input.consume(block->size());
    }
    const TraceInput::Defect& defect = input.defect();
    if (!defect.cause.empty() && !defect.is_cut) throw TraceFault{0, defect.cause};
  } catch (const TraceFault& fault) {
    throw in_block(number, fault);
  }
  return std::move(collector).finish();
}

}  // namespace warmpool
