#pragma once

#include <memory>

#include "base/asymmetric_lock.hpp"
#include "pool/cache/thread_cache.hpp"
#include "pool/heaps/stream_heap.hpp"
#include "record/labels.hpp"
#include "record/thread_counters.hpp"

namespace warmpool {

// One thread's way into one stream: its thread cache, and behind that the stream's heap. These are
// the hits, which touch nothing that another stream uses.
class alignas(128) Lane {
 public:
  enum class Freed { done, needs_fence, refused };

  Lane(ArenaParts& parts, std::shared_ptr<StreamHeap> stream,
       std::shared_ptr<ThreadCounters> counters, StreamSlot slot);

  // For 1 to kLargestBlock bytes. Null on a miss.
  Address allocate(Bytes bytes) {
    if (const Address address = pop(bytes); address != Address::null) return address;
    return take_from_heap(block_size_for(bytes));
  }

  // `allocate` is `pop` and then `take_from_heap`. `pop` gives only blocks that this thread has
  // freed.
  Address pop(Bytes bytes) noexcept {
    const AsymmetricLock::Entered entered(cache_lock_);
    if (!entered) return Address::null;
    if (bytes <= kLargestSmall) {
      const ThreadCache::Block* block = cache_.pop(size_class_of(bytes));
      return block != nullptr ? hit(*block) : Address::null;
    }
    return cache_.large_bytes() == round_up(bytes, kUnit) ? hit(cache_.pop_large()) : Address::null;
  }
  Address take_from_heap(Bytes size);

  // Refuses, with no change, anything but the start of an untracked live block. `claimed` is called
  // once the free is certain, and before anyone else can have the block.
  template <typename Claimed>
  Freed deallocate(Address address, Claimed claimed) {
    Slot* slot = blocks_.find(address);
    if (slot == nullptr) return Freed::refused;
    const Record record = slot->load(std::memory_order_relaxed);
    Record expected = record;  // A copy, so that what follows need not wait to read it back.
    // An exchange, so that of two threads that free one block only one succeeds.
    if (!record.starts_untracked_at(address) ||
        !slot->compare_exchange_strong(expected, Record(), std::memory_order_acquire)) {
      return Freed::refused;
    }
    claimed();
    return put({address, slot, record});
  }

  // Frees a block whose slot the caller has cleared.
  Freed put(const ThreadCache::Block& block) {
    counters_->freed(block.record.size());
    has_freed_.store(true, std::memory_order_relaxed);
    return push(block) ? Freed::done : put_in_heap(block.address, block.slot, block.record);
  }

  // Makes live a block that a slower path found.
  void hand_out(Extent block) noexcept;

  // For the owner: moves the cache's blocks to the stream's heap.
  void flush();

  // For whoever has the cache to itself: flushes it, and repays what it borrowed of the lease.
  void drain();

  // Whether the owner has freed anything since this was last asked.
  bool has_freed_lately() noexcept { return has_freed_.exchange(false, std::memory_order_relaxed); }
  // What the cache has borrowed of the lease. The caller holds the stream's lock.
  [[nodiscard]] Bytes borrowed() const noexcept {
    return cache_.capacity() + cache_.large_capacity;
  }

  [[nodiscard]] AsymmetricLock& cache_lock() noexcept { return cache_lock_; }
  [[nodiscard]] const std::shared_ptr<StreamHeap>& stream() const noexcept { return stream_; }
  [[nodiscard]] const std::shared_ptr<ThreadCounters>& counters() const noexcept {
    return counters_;
  }
  [[nodiscard]] ThreadSerial owner() const noexcept { return owner_; }
  [[nodiscard]] Bytes cached_bytes() const noexcept { return cache_.bytes(); }

  [[nodiscard]] StreamSlot slot() const noexcept { return stream_stamp_.stream(); }
  // The stream, as a journal takes it.
  [[nodiscard]] std::uint64_t stream_number() const noexcept {
    return slot() != StreamSlot::none ? static_cast<std::uint64_t>(stream_->id)
                                      : Journal::kNoStream;
  }

 private:
  [[nodiscard]] Stamp stamp() const noexcept { return stream_stamp_ | labels::current; }

  // The block is passed by value, or each store would make the compiler read it again.
  Address hit(const ThreadCache::Block block) noexcept {
    assert(!block.slot->load(std::memory_order_relaxed));
    block.slot->store(block.record.stamped(stamp()), std::memory_order_release);
    counters_->allocated(block.record.size(), counters_->cache_hits);
    return block.address;
  }

  bool push(const ThreadCache::Block& block) noexcept {
    const AsymmetricLock::Entered entered(cache_lock_);
    return entered && push_inside(block);
  }

  bool push_inside(const ThreadCache::Block& block) noexcept {
    const Bytes size = block.record.size();
    if (size <= kLargestSmall) return cache_.push(block);
    if (block.address != last_large_ || size > cache_.large_capacity || cache_.large_bytes() != 0) {
      return false;
    }
    cache_.push_large(block);
    return true;
  }

  // Takes the block apart, so that the caller can keep it in registers.
  Freed put_in_heap(Address address, Slot* slot, Record record);
  bool borrow_room(const ThreadCache::Block& block, StreamSpans& spans) noexcept;
  [[nodiscard]] Bytes most_for_small(const StreamSpans& spans) const noexcept;
  void repay_excess(StreamSpans& spans);
  void flush_small(StreamSpans& spans);
  void flush_large(StreamSpans& spans);

  AsymmetricLock cache_lock_;
  std::atomic<bool> has_freed_ = true;  // Relaxed: it is a hint.
  const Stamp stream_stamp_;
  const BlockMap& blocks_;
  const std::shared_ptr<ThreadCounters> counters_;
  const std::shared_ptr<StreamHeap> stream_;
  Address last_large_ = Address::null;  // Only the owner uses it.
  ThreadCache cache_;
  const Bytes most_cached_;
  const ArenaParts& parts_;
  unsigned overflows_ = 0;
  const ThreadSerial owner_ = this_thread_serial();
};

}  // namespace warmpool
