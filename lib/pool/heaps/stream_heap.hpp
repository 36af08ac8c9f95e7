#pragma once

#include <array>
#include <memory>

#include "base/guarded.hpp"
#include "order/fence_queue.hpp"
#include "pool/arena_parts.hpp"

namespace warmpool {

// What a stream takes of a small zone at a time, and may keep while others grow. Whole chunks keep
// different streams' blocks on different cache lines of the block map.
inline constexpr std::array<Bytes, kZones> kChunk = {128 * kKiB, 512 * kKiB, 2 * kMiB, 0};

enum class StreamKind {
  native,  // A stream of the pool's context.
  // A stream of another context. The pool's wait does not cover it, so it has fences but no spans.
  foreign,
  streamless,  // No stream: one thread's memory for calls that give none.
  orphans,     // No stream: what only a context-wide wait can finish.
};

// How much of a stream's finished memory is taken from it.
enum class Reach {
  sparing,  // The pool has room to grow, so busy streams keep what they will soon need.
  lending,  // A busy stream gives only one span that serves the request.
  usual,    // Every stream gives its largest spans, which takes a bounded time.
  all,
};

class StreamHeap;

// The spans freed on one stream, which serve that stream at once, and others once a fence that
// covers them has finished.
class StreamSpans {
 public:
  StreamSpans(ArenaParts& parts, StreamKind kind);

  Extent take(Bytes size) { return counted(zones[zone_of(size)].take(size)); }
  Extent take(const Request& request) { return counted(zones[request.zone()].take(request)); }

  void put(Extent block) {
    ++frees_;
    taken_ = left_of(taken_, block.size);
    zones[zone_of(block.size)].put(block);
  }

  // Note [Unnamed frees]: a Python array may be dropped after its stream has been destroyed, so its
  // free cannot use that stream's handle. The block joins the stream's open epoch, and the next
  // call that names the stream can fence it. If none comes, only a wait for the device finishes the
  // block, and a miss makes that wait rather than take the pool past its bound.
  void put_unnamed(Extent block);
  // For a block outside the heap. Gives the epoch that the block must wait for.
  Epoch hold_up_unnamed(Bytes size) noexcept;
  // What the unnamed frees since the last fence may still be keeping from other streams.
  [[nodiscard]] Bytes unnamed_bytes() const noexcept {
    return unnamed_.held_up + (unnamed_.in_heap ? unfenced_bytes() : 0);
  }

  // The memory whose fence was put off for another thread's wait, or nothing if no fence was.
  // Unless a further wait or call comes, it is as far out of reach as an unnamed free.
  [[nodiscard]] std::optional<Bytes> put_off_bytes() const noexcept;

  // Adds a span that may be finished already.
  void adopt(Zone zone, const Span& span) {
    zones[zone].insert(span);
    may_have_finished(zone);
  }
  void may_have_finished(Zone zone) noexcept { surrendered_at_[zone] = Epoch::last; }

  [[nodiscard]] bool needs_fence() const noexcept {
    return (zones.open.bytes > lease.granted() || fence_wanted) && kind_ != StreamKind::streamless;
  }

  // Lends `bytes` of the lease to a thread cache, if that much is unused.
  bool lend(Bytes bytes) noexcept;

  // Closes the open epoch behind an event, unless it is empty, or a capture or a wait is in the
  // way.
  void fence(const StreamRef& stream);

  // Closes the open epoch with no event, for a context-wide wait to finish. Returns it.
  Epoch close_epoch() noexcept;

  // Learns which fences have finished, unless a wait is in the way.
  void poll();

  // Moves the finished parts of a zone's spans to `into`. True if a span has two unfinished
  // epochs, and so may be hiding a third that has finished.
  bool surrender(Zone zone, SpanHeap& into, Reach reach = Reach::usual);

  // Moves one finished span that serves the request to `into`, if it finds one.
  void hand_over_one(const Request& request, SpanHeap& into);

  // Note [Recycling]: some kinds of memory are freed on a stream but allocated without one. A
  // thread that does both takes its stream's finished spans straight into its own heap, with no
  // shared lock, and both heaps then keep from other threads what that cycle needs.
  void recycle(Zone zone, StreamHeap& own);

  [[nodiscard]] bool is_finished(Epoch epoch) const noexcept { return epoch <= fences.finished(); }
  [[nodiscard]] Bytes unfenced_bytes() const noexcept;
  // Unfenced, or behind a fence that is not known to have finished.
  [[nodiscard]] Bytes waiting_bytes() const noexcept;
  // Whether any epoch that matters is unfinished.
  [[nodiscard]] bool is_busy() const noexcept {
    return kind_ != StreamKind::streamless &&
           (zones.open.bytes > 0 || fence_wanted || next(fences.finished()) < zones.open.epoch);
  }

  // Says that the calling thread needs more than this heap has.
  void note_miss() noexcept { missed_by_ = this_thread_serial(); }

  // Whether the stream is likely to need a zone's free memory again soon. Taking that would only
  // make busy threads miss in turn.
  bool will_reuse(Zone zone, Reach reach) noexcept;

  Lease lease;
  // Something outside the heap waits for the open epoch.
  bool fence_wanted = false;
  // How many threads have a lane into the stream. With none, it is dead or unused.
  int lanes = 0;

 private:
  Extent counted(Extent block) noexcept {
    taken_ += block.size;
    return block;
  }
  void put_off_fence() noexcept;
  bool hand_over_finished(Zone zone, SpanHeap& into, Reach reach);
  bool is_active() noexcept;

  Bytes taken_ = 0;  // Allocated from this heap and not freed into it again.
  std::uint64_t frees_ = 0;
  StreamKind kind_;
  ArenaParts& parts_;

  struct Unnamed {
    bool in_heap = false;
    Bytes held_up = 0;
  } unnamed_;

  // The bytes in epochs that were closed with no event, because a wait was in the way.
  Bytes put_off_ = 0;
  ThreadSerial missed_by_ = ThreadSerial::none;
  Bytes recycled_lease_ = 0;  // The lease of the stream that this heap last recycled from.

  // What `is_active` saw when it last noticed a change.
  std::uint64_t calls_seen_ = 0;
  Bytes reserved_when_seen_ = 0;

  // For each zone, the value of `fences.finished()` when it last had no finished span left to hand
  // over. This saves a walk of its spans.
  std::array<Epoch, kZones> surrendered_at_{};

 public:
  FenceQueue fences;
  ZoneHeaps zones;
};

class alignas(128) StreamHeap : public Guarded<StreamSpans, SpinLock> {
 public:
  StreamHeap(ArenaParts& parts, StreamKind its_kind, StreamId its_id, const StreamRef& its_ref)
      : Guarded(parts, its_kind), kind(its_kind), id(its_id), ref(its_ref) {}

  // As `poll`, but it asks the driver with no lock held, so it never holds up a hit.
  void poll_unlocked(Events& events);

  const StreamKind kind;
  const StreamId id;
  // The handle may be used only in a call that was given it, because the program can destroy the
  // stream at any other time.
  const StreamRef ref;
};

// A point on a stream that something waits for.
struct StreamPoint {
  std::shared_ptr<StreamHeap> stream;
  Epoch epoch = Epoch::finished;

  [[nodiscard]] bool poll() const {
    const auto spans = stream->lock();
    if (!spans->is_finished(epoch)) spans->poll();
    return spans->is_finished(epoch);
  }
};

}  // namespace warmpool
