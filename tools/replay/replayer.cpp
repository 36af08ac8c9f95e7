#include "replay/replayer.hpp"

#include <algorithm>

namespace warmpool::command {
namespace {

constexpr std::uint32_t kNoStream = RecordedEvent::kNoStream;

}  // namespace

ReplayCalls::ReplayCalls(const Recording& trace, const Gpu& gpu, const Settings& settings,
                         ReplayReport& report)
    : trace_(trace),
      report_(report),
      blocks_(trace.blocks),
      streams_(trace.streams + 1),
      pool_(gpu.ordinal(), settings) {
  if (report.corrupt_blocks) verifier_.emplace(trace.blocks);
}

bool ReplayCalls::make(const RecordedEvent& event) {
  if (event.op == RecordedEvent::Op::free) {
    if (!blocks_[event.block].live) return false;
    free(event.block, event.stream);
  } else if (event.op == RecordedEvent::Op::allocate) {
    allocate(event);
  } else if (const Block block = take(event); block.live) {
    // It failed in the recorded run, which therefore never frees it.
    give_back(block, event.stream);
  }
  return true;
}

ReplayCalls::Block ReplayCalls::take(const RecordedEvent& event) {
  Block block{
      .bytes = event.bytes, .stream = event.stream, .pinned = trace_.pools[event.pool].pinned};
  try {
    if (block.pinned) {
      block.stream = kNoStream;
      block.address = pool_.allocate_pinned(block.bytes);
    } else if (block.stream == kNoStream) {
      block.address = pool_.allocate(block.bytes);
    } else {
      block.address = pool_.allocate(block.bytes, streams_[block.stream].handle());
    }
  } catch (const OutOfMemory& error) {
    if (report_.failed_allocations++ == 0) report_.first_failure = error.what();
    return block;
  }
  block.live = true;
  std::size_t& peak = block.pinned ? report_.peak_pinned_live_bytes : report_.peak_live_bytes;
  peak = std::max(peak, (block.pinned ? pinned_live_bytes_ : live_bytes_) += block.bytes);
  return block;
}

void ReplayCalls::give_back(const Block& block, std::uint32_t stream) {
  if (stream == kNoStream) {
    block.pinned ? pool_.deallocate_pinned(block.address) : pool_.deallocate(block.address);
  } else if (block.pinned) {
    pool_.deallocate_pinned(block.address, streams_[stream].handle());
  } else {
    pool_.deallocate(block.address, streams_[stream].handle());
  }
  (block.pinned ? pinned_live_bytes_ : live_bytes_) -= block.bytes;
}

void ReplayCalls::allocate(const RecordedEvent& event) {
  const Block& block = blocks_[event.block] = take(event);
  report_.lacks_recorded_blocks |= !block.live;
  if (!verifier_ || !block.live) return;
  verifier_->mark(event.block, block.address, block.bytes,
                  block.pinned ? nullptr : &stream_at(block.stream));
}

void ReplayCalls::free(std::uint32_t index, std::uint32_t stream) {
  Block& block = blocks_[index];
  if (verifier_) {
    verifier_->read_back(index, block.address, block.bytes,
                         block.pinned ? nullptr : &stream_at(block.stream));
  }
  const bool has_work = block.stream != kNoStream || (verifier_ && !block.pinned);
  if (has_work && stream != kNoStream && stream != block.stream) {
    streams_[stream].order_after(stream_at(block.stream));
  }
  give_back(block, stream);
  block.live = false;
}

void ReplayCalls::end_pass() {
  for (std::uint32_t index = 0; index < blocks_.size(); ++index) {
    if (blocks_[index].live) free(index, blocks_[index].stream);
  }
  for (const GpuStream& stream : streams_) stream.wait();
  if (verifier_) *report_.corrupt_blocks += verifier_->count_corrupt();
}

}  // namespace warmpool::command
