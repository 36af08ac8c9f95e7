#include "formats/trace/builder.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <utility>

namespace warmpool {
namespace {

static_assert(kMaxTraceEvents < (1U << 30U), "an event's index and the table must fit 31 bits");

std::uint32_t hash_of(std::uint16_t pool, std::uint64_t address) {
  constexpr std::uint64_t kOdd = 0x9e3779b97f4a7c15;
  std::uint64_t mixed = (address + pool * kOdd) * kOdd;
  mixed = (mixed ^ (mixed >> 32U)) * kOdd;
  return static_cast<std::uint32_t>(mixed >> 32U) | 0x80000000U;
}

// A free looks up an allocation that may be far back, so huge pages make a long trace a tenth
// faster to read.
template <typename T>
void reserve_huge(std::vector<T>& items, std::size_t count) {
  constexpr std::uintptr_t kHugePage = 2 << 20;
  items.reserve(count);
  const auto begin = reinterpret_cast<std::uintptr_t>(items.data());
  const std::uintptr_t first = (begin + kHugePage - 1) / kHugePage * kHugePage;
  const std::uintptr_t end = (begin + count * sizeof(T)) / kHugePage * kHugePage;
  if (first < end) madvise(reinterpret_cast<void*>(first), end - first, MADV_HUGEPAGE);
}

}  // namespace

void TraceBuilder::expect(std::size_t events) {
  shift_ = 31;
  // The extra room is for the frees that the trace only implies.
  reserve_huge(chunks_.front(), events + events / 16);
}

std::size_t TraceBuilder::find(std::uint16_t pool, std::uint64_t address) const {
  const std::uint32_t hash = hash_of(pool, address);
  const std::size_t last = table_.size() - 1;
  for (std::size_t position = hash & last;; position = (position + 1) & last) {
    const Entry entry = table_[position];
    if (entry.hash == 0) return position;
    if (entry.hash != hash) continue;
    if (const auto& event = event_of(entry); event.address == address && event.pool == pool) {
      return position;
    }
  }
}

void TraceBuilder::insert(Entry entry) {
  const std::size_t last = table_.size() - 1;
  std::size_t position = entry.hash & last;
  while (table_[position].hash != 0) position = (position + 1) & last;
  table_[position] = entry;
}

// Later entries move back into the gap, unless that would put them before their own start.
void TraceBuilder::erase(std::size_t position) {
  const std::size_t last = table_.size() - 1;
  for (std::size_t next = (position + 1) & last; table_[next].hash != 0; next = (next + 1) & last) {
    if (((next - table_[next].hash) & last) < ((next - position) & last)) continue;
    table_[position] = table_[next];
    position = next;
  }
  table_[position] = {};
}

const RecordedEvent* TraceBuilder::live(std::uint16_t pool, std::uint64_t address) const {
  const Entry entry = table_[find(pool, address)];
  return entry.hash == 0 ? nullptr : &event_of(entry);
}

void TraceBuilder::allocate(RecordedEvent event) {
  if (event.bytes > UINT64_MAX - live_bytes_) {
    throw TraceFault{0, "the live sizes add up to more than 64 bits can hold"};
  }
  live_bytes_ += event.bytes;
  peak_live_bytes_ = std::max(peak_live_bytes_, live_bytes_);
  if (++live_blocks_ > table_.size() / 3 * 2) {
    const std::vector<Entry> smaller = std::exchange(table_, {});
    reserve_huge(table_, smaller.size() * 2);
    table_.resize(smaller.size() * 2);
    for (const Entry entry : smaller) {
      if (entry.hash != 0) insert(entry);
    }
  }
  insert({hash_of(event.pool, event.address), static_cast<std::uint32_t>(size_)});
  event.op = RecordedEvent::Op::allocate;
  event.block = blocks_++;
  add(event);
}

void TraceBuilder::free(RecordedEvent event) {
  const std::size_t position = find(event.pool, event.address);
  const RecordedEvent& allocation = event_of(table_[position]);
  event.op = RecordedEvent::Op::free;
  event.block = allocation.block;
  event.bytes = allocation.bytes;
  event.label = allocation.label;
  erase(position);
  --live_blocks_;
  live_bytes_ -= event.bytes;
  add(event);
}

void TraceBuilder::add(const RecordedEvent& event) {
  if (size_ == kMaxTraceEvents) throw too_many("events", kMaxTraceEvents);
  if (chunks_.back().size() > mask()) reserve_huge(chunks_.emplace_back(), mask() + 1);
  chunks_.back().push_back(event);
  ++size_;
}

void TraceBuilder::finish(Recording& recording) {
  table_ = std::vector<Entry>();
  recording.blocks = blocks_;
  recording.peak_live_bytes = peak_live_bytes_;
  if (chunks_.size() == 1) {
    recording.events = std::move(chunks_.front());
    return;
  }
  reserve_huge(recording.events, size_);
  for (std::vector<RecordedEvent>& chunk : chunks_) {
    recording.events.insert(recording.events.end(), chunk.begin(), chunk.end());
    chunk = std::vector<RecordedEvent>();
  }
}

}  // namespace warmpool
