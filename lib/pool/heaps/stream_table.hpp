#pragma once

#include <map>
#include <memory>
#include <unordered_map>
#include <vector>

#include "pool/cache/lane.hpp"
#include "pool/census.hpp"
#include "pool/heaps/stream_slots.hpp"

namespace warmpool {

struct Usage {
  Bytes live = 0;
  std::uint64_t allocations = 0;
  std::size_t threads = 0;
};

// An arena's streams, and the lanes that lead to them. The shared heap's lock guards it.
class StreamTable {
 public:
  explicit StreamTable(ArenaParts& parts) : parts_(parts), counter_list_(*parts.footprint.peaks) {}

  // The heap of a usable stream; for StreamId::streamless, a new one.
  std::shared_ptr<StreamHeap> find_or_add(StreamId id, const StreamRef& ref);

  // A heap whose later fences cover what is queued now on a stream that cannot be asked for its
  // id. Failing that the orphans, or null for another context's stream, which nothing covers.
  std::shared_ptr<StreamHeap> stand_in_for(const StreamRef& ref);

  // The heap of the stream that a live block with this slot was allocated on. Failing that the
  // orphans.
  std::shared_ptr<StreamHeap> heap_in(StreamSlot slot);

  // The orphans if a context-wide wait covers the stream, or null.
  std::shared_ptr<StreamHeap> orphans_for(const StreamRef& ref);

  // Stands for the streams of other devices' primary contexts that cannot be fenced. Only a wait
  // for those devices finishes it.
  std::shared_ptr<StreamHeap> other_devices();

  // `counters` is the calling thread's, if it has one in this arena.
  std::shared_ptr<Lane> open_lane(StreamId id, const StreamRef& ref,
                                  const std::shared_ptr<ThreadCounters>& counters);
  // For the lane's owner.
  void close_lane(Lane& lane);

  // Moves every thread cache's blocks, or those of one stream's, to the stream heaps.
  void drain_caches(const StreamHeap* only = nullptr);

  // Retires streams that no thread uses any more, if there are many. What they hold goes to
  // `shared` if it is finished, and otherwise to the orphans.
  void sweep(ZoneHeaps& shared);

  // Takes back what idle streams and thread caches do not use of the budget, and evens out the
  // rest. Returns after how many fences that is worth its cost again.
  std::uint64_t share_out_budget();

  // Cuts all leases down to a budget of `room`. What is unfenced already stays so.
  void recall_leases(Bytes room);

  // The streams of the pool's context that have something to fence.
  std::vector<std::shared_ptr<StreamHeap>> unfenced();

  // See Note [Unnamed frees].
  Bytes unnamed_bytes();
  std::optional<Bytes> put_off_bytes();

  // Samples the live bytes, which brings the budget's figure for their peak up to date.
  Usage usage();
  void raise_peak(Bytes peak);

  // Closes every epoch that a context-wide wait, begun after this, will finish.
  std::vector<StreamPoint> close_epochs();
  std::optional<StreamPoint> close_epoch_of_other_devices();

  void sample(Stats& stats);
  FreeMemory free_memory();
  void add_latencies(Latency& sum) const { counter_list_.add_latencies(sum); }

  StreamSlots slots;

  [[nodiscard]] const std::vector<std::shared_ptr<StreamHeap>>& all() const noexcept {
    return all_;
  }

 private:
  std::shared_ptr<StreamHeap> add(StreamKind kind, StreamId id, const StreamRef& ref);
  const std::shared_ptr<StreamHeap>& orphans();
  static void drain(const std::vector<Lane*>& lanes);
  bool retire(StreamHeap& stream, ZoneHeaps& shared);

  ArenaParts& parts_;
  std::vector<std::shared_ptr<StreamHeap>> all_;
  std::unordered_map<StreamId, std::weak_ptr<StreamHeap>> by_id_;
  std::shared_ptr<StreamHeap> orphans_;
  std::shared_ptr<StreamHeap> other_devices_;
  Bytes orphans_charge_ = 0;
  std::size_t next_sweep_ = 0;
  std::vector<std::shared_ptr<Lane>> lanes_;
  CounterList counter_list_;
};

}  // namespace warmpool
