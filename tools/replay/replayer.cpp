#include "replay/replayer.hpp"

#include <algorithm>

#include "api/local_pool.hpp"
#include "record/labels.hpp"
#include "replay/kind_calls.hpp"
#include "replay/selection.hpp"
#include "term/kinds.hpp"

namespace warmpool::command {

Replayer::Replayer(const Recording& trace, int device, const Settings& settings, bool verify)
    : trace_(trace),
      blocks_(trace.blocks),
      streams_(std::min(trace.streams, kMostReplayStreams) + 1),
      pool_(device, settings) {
  tags_.reserve(trace.labels.size());
  for (const Label& label : trace.labels) tags_.push_back(labels::of_tag(label.tag));
  if (verify) verifier_.emplace(trace.blocks);
  // The first pass should not pay for starting the pool.
  pool_.warm_up();
}

bool Replayer::allocate(const RecordedEvent& event) {
  const Block& block = blocks_[event.block] = take(event);
  if (verifier_ && block.live) {
    verifier_->mark(event.block, block.pointer, event.bytes, user_of(block));
  }
  return block.live;
}

bool Replayer::retry_failure(const RecordedEvent& event) {
  const Block block = take(event);
  if (!block.live) return false;
  give_back(block, event.stream);
  live_bytes_of(block.kind) -= event.bytes;
  return true;
}

bool Replayer::free(const RecordedEvent& event) {
  if (!blocks_[event.block].live) return false;
  free_block(event.block, event.stream);
  live_bytes_of(blocks_[event.block].kind) -= event.bytes;
  return true;
}

void Replayer::end_pass() {
  for (std::uint32_t index = 0; index < blocks_.size(); ++index) {
    if (blocks_[index].live) free_block(index, blocks_[index].stream);
  }
  live_bytes_ = {};
  for (const GpuStream& stream : streams_) stream.wait();
  if (verifier_) totals_.corrupt_blocks += verifier_->count_corrupt();
}

Replayer::Block Replayer::take(const RecordedEvent& event) {
  Block block{.stream = event.stream, .kind = trace_.pools[event.pool].kind};
  // Memory that the host can use is allocated without a stream.
  if (facts_about(block.kind).on_host) block.stream = RecordedEvent::kNoStream;
  // A `Tag` would look its name up in each of the timed calls.
  labels::current = Stamp(tags_[event.label]);
  try {
    block.pointer = calls_for(block.kind).allocate(pool_, event.bytes, stream_at(block.stream));
    block.live = true;
  } catch (const OutOfMemory& error) {
    note_refusal(event, block.kind, error);
  }
  labels::current = {};
  if (!block.live) return block;
  std::size_t& peak = totals_.peak_live_bytes[static_cast<std::size_t>(block.kind)];
  peak = std::max(peak, live_bytes_of(block.kind) += event.bytes);
  return block;
}

void Replayer::note_refusal(const RecordedEvent& event, MemoryKind kind, const OutOfMemory& error) {
  if (totals_.failed_allocations++ != 0) return;
  totals_.first_failure = {&event, error.what(), std::nullopt};
  for (detail::KindPool& each : detail::LocalPool::of(pool_).pools) {
    Arena* const arena = each.arenas().latest();
    if (arena == nullptr || each.traits().kind != kind) continue;
    if (auto last = arena->refusals.failures().last)
      totals_.first_failure.situation = std::move(last);
  }
}

void Replayer::give_back(const Block& block, std::uint32_t stream) {
  calls_for(block.kind).deallocate(pool_, block.pointer, stream_at(stream));
}

void Replayer::free_block(std::uint32_t index, std::uint32_t stream) {
  Block& block = blocks_[index];
  const GpuStream* const user = user_of(block);
  if (verifier_) verifier_->read_back(index, block.pointer, user);
  const GpuStream* const freer = stream_at(stream);
  if (user != nullptr && freer != nullptr && freer != user) freer->order_after(*user);
  give_back(block, stream);
  block.live = false;
}

const GpuStream* Replayer::stream_at(std::uint32_t stream) const {
  return stream == RecordedEvent::kNoStream ? nullptr : &streams_[stream % kMostReplayStreams];
}

const GpuStream* Replayer::user_of(const Block& block) const {
  if (block.stream != RecordedEvent::kNoStream) return stream_at(block.stream);
  return verifier_ && !facts_about(block.kind).on_host ? &streams_.back() : nullptr;
}

}  // namespace warmpool::command
