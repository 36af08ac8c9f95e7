#include "formats/trace/earlier_blocks.hpp"

#include <algorithm>
#include <vector>

#include "base/text.hpp"
#include "formats/trace/fault.hpp"

namespace warmpool {
namespace {

// Blocks are numbered in the order of their allocations, and the peak has changed too.
void number_afresh(Recording& recording) {
  std::vector<std::uint32_t> numbers(recording.blocks);
  std::uint32_t next = 0;
  std::uint64_t live = 0;
  for (RecordedEvent& event : recording.events) {
    if (event.op == RecordedEvent::Op::allocate) {
      if (event.bytes > UINT64_MAX - live) {
        throw TraceFault{0, "the live sizes add up to more than 64 bits can hold"};
      }
      live += event.bytes;
      event.block = numbers[event.block] = next++;
    } else if (event.op == RecordedEvent::Op::free) {
      live -= event.bytes;
      event.block = numbers[event.block];
    }
    recording.peak_live_bytes = std::max(recording.peak_live_bytes, live);
  }
}

}  // namespace

bool EarlierBlocks::add(const RecordedEvent& allocation, std::size_t line) {
  if (blocks_.empty()) first_line_ = line;
  return blocks_.try_emplace({allocation.pool, allocation.address}, Block{allocation.block, line})
      .second;
}

void EarlierBlocks::refuse_second_frees(const Recording& recording, const char* noun) const {
  for (const RecordedEvent& event : recording.events) {
    if (event.op != RecordedEvent::Op::allocate) continue;
    const auto earlier = blocks_.find({event.pool, event.address});
    if (earlier != blocks_.end() && event.block < earlier->second.number) {
      throw TraceFault{
          earlier->second.line,
          formatted(R"(free of the unknown {} "{:#x}": it is already freed)", noun, event.address)};
    }
  }
}

void EarlierBlocks::finish(Recording& recording, const char* noun) const {
  if (blocks_.empty()) return;
  refuse_second_frees(recording, noun);
  std::vector<bool> is_earlier(recording.blocks);
  for (const auto& entry : blocks_) is_earlier[entry.second.number] = true;

  // std::stable_partition would take memory for all of the events again.
  std::vector<RecordedEvent>& events = recording.events;
  std::vector<RecordedEvent> moved;
  auto place = events.rbegin();
  // NOLINTNEXTLINE(modernize-loop-convert): Clang 14 cannot compile std::views::reverse.
  for (auto event = events.rbegin(); event != events.rend(); ++event) {
    if (event->op == RecordedEvent::Op::allocate && is_earlier[event->block]) {
      moved.emplace_back(*event).nanoseconds = 0;
    } else {
      *place++ = *event;
    }
  }
  std::ranges::copy(moved, place);
  number_afresh(recording);
  recording.notes.push_back(
      formatted("the log began mid-run: from line {} on it frees {} allocated before it, counted "
                "as live from "
                "its start; older blocks that it never frees are missing from the figures",
                first_line_, count_of(blocks_.size(), "block")));
}

}  // namespace warmpool
