#pragma once

#include <vector>

#include "formats/trace/blocks.hpp"
#include "record/trace/format.hpp"

namespace warmpool {

// Decodes one thread's events, one at a time. Throws TraceFault.
class ThreadReader {
 public:
  explicit ThreadReader(const std::vector<EventBlock>& blocks) : blocks_(&blocks) {}

  [[nodiscard]] const recorder::RawEvent& slot() const { return slot_; }
  [[nodiscard]] std::size_t block_number() const { return (*blocks_)[opened_ - 1].number; }

  bool advance() {
    using namespace recorder;
    if (left_ == 0 && !open_next_block()) return false;
    --left_;
    slot_.ticks += times_.number();
    const unsigned code = fields_.byte();
    slot_.op = code & kOpMask;
    if (slot_.op > kFreeTook) BlockReader::damaged();
    slot_.took_nanoseconds = (code & kHasTook) != 0 ? small_number() : 0;
    if (slot_.op == kFreeTook) return true;
    if ((code & kNewPool) != 0) slot_.pool = static_cast<std::uint16_t>(fields_.number(kMaxPools));
    if ((code & kNewStream) != 0) slot_.stream = fields_.number() - 1;
    slot_.address += unzigzag(fields_.number()) * ((code & kAligned) != 0 ? kAlignment : 1);
    if (static_cast<RecordedEvent::Op>(slot_.op) == RecordedEvent::Op::free) return true;
    slot_.bytes = fields_.number();
    if ((code & kNewLabel) != 0) slot_.label = small_number();
    return true;
  }

 private:
  std::uint32_t small_number() { return static_cast<std::uint32_t>(fields_.number(UINT32_MAX)); }

  bool open_next_block() {
    if (opened_ == blocks_->size()) return false;
    const EventBlock& block = (*blocks_)[opened_++];
    left_ = block.events;
    times_ = BlockReader(block.times);
    fields_ = BlockReader(block.fields);
    slot_ = {};
    return true;
  }

  const std::vector<EventBlock>* blocks_;
  std::size_t opened_ = 0;
  std::size_t left_ = 0;
  BlockReader times_;
  BlockReader fields_;
  recorder::RawEvent slot_{};
};

}  // namespace warmpool
