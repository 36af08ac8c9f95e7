#include "pool/cache/lane.hpp"

#include <algorithm>
#include <cassert>
#include <utility>

namespace warmpool {
namespace {

// A cache that is full of sizes no longer in use is emptied after refusing this many blocks.
constexpr unsigned kOverflowsPerFlush = 128;

// The cache for calls without a stream has no lease to follow, so its bound is fixed.
constexpr Bytes kCacheWithoutStream = 4 * kMiB;

}  // namespace

Lane::Lane(ArenaParts& parts, std::shared_ptr<StreamHeap> stream,
           std::shared_ptr<ThreadCounters> counters, StreamSlot slot)
    : stream_stamp_(slot),
      blocks_(parts.blocks),
      counters_(std::move(counters)),
      stream_(std::move(stream)),
      // Memory that must finish before its reuse is never allocated on a stream, so a stream's
      // cache of it would serve nothing.
      most_cached_(parts.kind.reuse_needs_finished && stream_->kind != StreamKind::streamless
                       ? 0
                       : parts.settings.thread_cache),
      parts_(parts) {}

Address Lane::take_from_heap(Bytes size) {
  Extent block;
  {
    const AsymmetricLock::Entered entered(cache_lock_);
    const auto spans = stream_->lock();
    if (size > kLargestSmall) {
      if (entered) flush_large(*spans);
      if (parts_.would_make_hole(spans->zones[kLargeZone], size)) return Address::null;
    }
    block = spans->take(size);
  }
  if (!block) return Address::null;
  if (size > kLargestSmall) last_large_ = block.begin;
  blocks_.add(block, stamp());
  counters_->allocated(block.size, counters_->heap_hits);
  return block.begin;
}

void Lane::hand_out(Extent block) noexcept {
  assert(owner_ == this_thread_serial());
  if (block.size > kLargestSmall) last_large_ = Address::null;
  blocks_.add(block, stamp());
  counters_->allocated(block.size, counters_->misses);
}

Lane::Freed Lane::put_in_heap(Address address, Slot* slot, Record record) {
  const ThreadCache::Block block{address, slot, record};
  const bool large = block.record.size() > kLargestSmall;
  const AsymmetricLock::Entered entered(cache_lock_);
  const auto spans = stream_->lock();
  if (entered) {
    if (large) {
      flush_large(*spans);
    } else if (++overflows_ % kOverflowsPerFlush == 0) {
      flush_small(*spans);
    }
  }
  const bool may_keep = entered && (!large || address == last_large_);
  if (!may_keep || !borrow_room(block, *spans) || !push_inside(block)) {
    spans->put(block.extent());
    if (large) last_large_ = Address::null;
  }
  if (!spans->needs_fence()) return Freed::done;
  if (entered) repay_excess(*spans);
  return spans->needs_fence() ? Freed::needs_fence : Freed::done;
}

// The heap is short of its lease, so the cache gives back what it does not use or is no longer due.
void Lane::repay_excess(StreamSpans& spans) {
  if (cache_.large_bytes() == 0) spans.lease.repay(std::exchange(cache_.large_capacity, 0));
  if (cache_.capacity() <= most_for_small(spans) * 3 / 2) return;
  flush_small(spans);
  spans.lease.repay(cache_.capacity());
  cache_.set_capacity(0);
}

// The threads that use a stream share half of its lease.
Bytes Lane::most_for_small(const StreamSpans& spans) const noexcept {
  if (stream_->kind == StreamKind::streamless) return std::min(most_cached_, kCacheWithoutStream);
  return std::min(most_cached_, spans.lease.earned() / 2 / static_cast<Bytes>(spans.lanes));
}

bool Lane::borrow_room(const ThreadCache::Block& block, StreamSpans& spans) noexcept {
  const Bytes size = block.record.size();
  if (size > kLargestSmall) {
    // Only a stream's lane keeps a large block. Without a stream, no lease would bound the memory
    // that the cache hides from other threads.
    if (most_cached_ == 0 || stream_->kind != StreamKind::native ||
        !spans.lend(left_of(size, cache_.large_capacity))) {
      return false;
    }
    cache_.large_capacity = std::max(cache_.large_capacity, size);
    return true;
  }
  if (parts_.repeats_addresses.load(std::memory_order_relaxed)) return false;
  const Bytes capacity = cache_.capacity();
  const Bytes more = std::min(left_of(most_for_small(spans), capacity), std::max(capacity, size));
  if (size <= cache_.room() || size > cache_.room() + more || !spans.lend(more)) return false;
  cache_.set_capacity(capacity + more);
  return true;
}

void Lane::flush_small(StreamSpans& spans) {
  cache_.empty_small([&](Extent block) { spans.put(block); });
}

void Lane::flush_large(StreamSpans& spans) {
  if (cache_.large_bytes() != 0) spans.put(cache_.pop_large().extent());
}

void Lane::flush() {
  assert(owner_ == this_thread_serial());
  const AsymmetricLock::Entered entered(cache_lock_);
  if (!entered) return;
  const auto spans = stream_->lock();
  flush_small(*spans);
  flush_large(*spans);
}

void Lane::drain() {
  const auto spans = stream_->lock();
  flush_small(*spans);
  flush_large(*spans);
  if (stream_->kind != StreamKind::streamless) spans->lease.repay(borrowed());
  assert(cache_.bytes() == 0);
  cache_.set_capacity(0);
  cache_.large_capacity = 0;
}

}  // namespace warmpool
