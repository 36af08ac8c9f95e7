#pragma once

#include <chrono>
#include <memory>
#include <string>

#include "order/context_wait.hpp"
#include "pool/backing/backing_store.hpp"
#include "pool/graph/graph_memory.hpp"
#include "pool/inheritance.hpp"
#include "pool/uses.hpp"
#include "share/exports.hpp"

namespace warmpool {

// How far an allocation may go. Each level may do all that the one before it may.
enum class Effort {
  rehearsal,  // It gives nothing, and brings the code and data of a miss near, for a warm-up.
  no_growth,
  no_wait,
  full,
  warm_up,  // The bound on reserved memory does not hold for it.
};

// What a run has needed of one kind of memory.
struct Needs {
  Bytes bytes = 0;
  std::vector<Blocks> blocks{};  // Only of the whole backing.
  std::size_t events = 0;
};

// A pool's memory and streams for one life of the device's context, and its slow paths. Calls that
// take a lane come from that lane's owner, inside a call that was given the lane's stream.
class Arena : public std::enable_shared_from_this<Arena> {
 public:
  // Takes over the retained context.
  Arena(const driver::Context& context, const Settings& settings, const Memory& memory);

  // Makes the driver calls. After a failure, call `close`. `transport` is from `find_transport`.
  void open(const std::optional<std::string>& transport);

  // Gives everything back but the addresses. After a reset, only mapped memory is left to give.
  void close(bool context_alive) noexcept;
  void free_addresses() noexcept;

  [[nodiscard]] std::uint64_t serial() const noexcept { return serial_; }
  // The serial by which the fast path finds lanes; zero while every call must take the slow path.
  [[nodiscard]] std::uint64_t fast_serial() const noexcept {
    return fast_serial_.load(std::memory_order_relaxed);
  }
  [[nodiscard]] const driver::Context& context() const noexcept { return parts_.context; }
  [[nodiscard]] const BlockMap& blocks() const noexcept { return parts_.blocks; }
  [[nodiscard]] const Footprint& footprint() const noexcept { return parts_.footprint; }
  [[nodiscard]] Journal& journal() noexcept { return parts_.footprint.journal; }
  [[nodiscard]] Events& events() noexcept { return parts_.events; }
  [[nodiscard]] const ContextWait& context_wait() const noexcept { return context_wait_; }
  [[nodiscard]] bool is_pinned() const noexcept { return parts_.memory.is_pinned(); }
  [[nodiscard]] const std::string& device_name() const noexcept { return device_name_; }
  [[nodiscard]] Backing backing() const noexcept {
    return parts_.fit == Fit::split ? Backing::mapped : Backing::whole;
  }
  [[nodiscard]] const std::string& backing_reason() const noexcept { return backing_reason_; }

  std::shared_ptr<Lane> open_lane(StreamId id, const StreamRef& ref,
                                  const std::shared_ptr<ThreadCounters>& counters);
  void close_lane(Lane& lane);

  void enable_peer_access(int peer) { backing_->enable_peer_access(peer); }
  std::optional<ExportedBlock> export_block(Address address);

  // Learns which fences have finished, so that `stats` is up to date. A failure is only logged.
  void poll() noexcept;
  // Asks the driver nothing.
  Stats stats();
  std::vector<Extent> live_blocks_as_requested();

  [[nodiscard]] Bytes limit() const noexcept { return parts_.footprint.limit_as_set(); }

  // Whether the address is in the pool's memory, live or free.
  bool contains(Address address) { return backing_->search_start(address) != Address::null; }

  // Why no live block starts at an address of this arena; empty for a foreign address.
  std::string explain_pointer(Address address);

  // Throws std::logic_error if the heaps are inconsistent. No other thread may be in the pool.
  void verify();

  // arena_census.cpp. These ask the driver nothing.

  Census census(bool list_blocks);
  FreeMemory free_memory();
  void add_latencies(Latency& sum);

  // arena_allocate.cpp. The two that allocate give null if the block does not fit.

  [[nodiscard]] Request request_for(Bytes bytes, Bytes alignment) const noexcept;
  Address allocate(Lane& lane, const Request& request, Effort effort);
  Address allocate_in_capture(Lane& streamless_lane, const Request& request, Effort effort,
                              const CapturePoint& point);

  // How much could be allocated if all free memory were usable.
  [[nodiscard]] Bytes available();
  // arena_refuse.cpp.

  [[noreturn]] void refuse(Bytes bytes);
  // Counts the failure, and gives the error's text.
  std::string explain_refusal(Bytes bytes);

  // arena_warm_up.cpp. The two that reserve throw OutOfMemory.

  // Grows until the listed blocks and `bytes` more are free.
  void reserve_free(Lane& streamless_lane, Bytes bytes, const std::vector<Blocks>& blocks);
  // Grows until it holds what an earlier run needed, or the limit.
  void reserve_as_before(Lane& streamless_lane, const Needs& needs);
  void reserve_events(std::size_t count) { parts_.events.reserve(count); }
  void prepare(Lane& lane);
  // Waits for the device, and makes all that is reserved now part of the warm-up.
  void keep_all_warm();
  void end_warm_up() noexcept;
  // Asks the driver nothing.
  Needs needs();

  // arena_free.cpp. These give false, with no change, if no live block starts there.

  [[nodiscard]] bool deallocate(Lane& lane, Address address);
  [[nodiscard]] bool deallocate_after_wait(Lane& streamless_lane, Address address);
  // For a stream that this call cannot use: another thread's, or one blocked by a capture.
  [[nodiscard]] bool deallocate_behind(Lane& streamless_lane, Address address,
                                       const StreamRef& stream);
  [[nodiscard]] bool deallocate_in_capture(Lane& streamless_lane, Address address,
                                           const StreamRef& stream);
  [[nodiscard]] bool record_use(Address address, const StreamRef& stream,
                                const std::shared_ptr<Capture>& capture);
  // These are for the preload, whose blocks are never allocated on a stream, so a stream's heap is
  // of no use to them until it is fenced.
  [[nodiscard]] bool deallocate_and_fence(Lane& lane, Address address);
  // Behind all that is queued in the context. Without `may_fence`, which promises that no capture
  // is under way or begins, the next such fence or wait covers it.
  [[nodiscard]] bool deallocate_behind_all(Lane& streamless_lane, Address address, bool may_fence);
  // Leaves a live block to whoever calls cuMemFree on it. False unless it is a whole allocation.
  [[nodiscard]] bool disown(Lane& streamless_lane, Address address);

  // For a free at exit, so that the block is not listed as a leak.
  void forget(Address address) {
    if (uses_.seize(address)) journal().freed(address);
  }

  GraphMemory& graphs() noexcept { return graphs_; }

  // A fence that fails is logged, and its memory stays unfenced.
  void fence(StreamHeap& stream) noexcept { fence(stream, stream.ref); }

  // Fences all that a stream holds, in its thread caches too, and ends its lease.
  void settle(StreamHeap& stream);

  // arena_release.cpp.

  Bytes trim(Bytes keep);
  // As `trim`, but it leaves what warm-up has reserved.
  Bytes shrink(Bytes keep, Patience patience);
  // Gives back what has been finished and unused for `age`; if `quiet`, from every cache too.
  void release_aged(std::chrono::milliseconds age, bool quiet, Patience patience);
  // Follow it with `trim_to_limit`, with no lock held.
  void set_limit(Bytes limit);
  void trim_to_limit();
  [[nodiscard]] bool is_over_limit() const noexcept {
    return parts_.footprint.reserved() > parts_.footprint.limit();
  }

  // The background thread's round: the limit, the headroom and idle memory. Never waits for the
  // device. Returns when the next round is due, if any is needed.
  std::optional<std::chrono::milliseconds> tend();

 private:
  friend class Miss;

  // What a freed block waits for.
  struct Waits {
    Holds holds;
    std::vector<StreamPoint> points;
    bool unfenced = false;  // One of the points has no fence yet.
  };

  Extent take(Lane& lane, const Request& request, Effort effort);

  std::string describe_holdings(const Stats& now);
  std::string explain_shortage(Bytes bytes);
  std::string explain_pinned_shortage(Bytes bytes);

  struct Held;
  // For the memory that another thread's warm-up holds. False if there is none.
  bool wait_for_warm_up();
  Bytes hold(Held& held, Lane& streamless_lane, Bytes bytes);
  void prime_small_zones(Lane& streamless_lane, Bytes to_reserve);
  // Has all the requests served at once, and leaves their memory free.
  void hold_together(Lane& streamless_lane, const std::vector<Blocks>& requests);
  void raise_warm(Bytes bytes);
  void rehearse_miss(Lane& streamless_lane, Zone zone);

  void fence(StreamHeap& stream, const StreamRef& by) noexcept;
  void share_out_budget_if_due();
  void keep_leases_within_room();
  // An attached stream's handle may be used at any time, not only in a call that was given it.
  void fence_attached_streams();
  // A heap whose later epoch covers what is queued on a stream that cannot be fenced now. Null if
  // that work has been waited for instead.
  std::shared_ptr<StreamHeap> or_other_context(std::shared_ptr<StreamHeap> heap,
                                               const StreamRef& stream);
  template <typename Free>
  bool with_seized(Address address, const Lane& lane, Free free);
  void add_wait(Waits& waits, const StreamRef& stream);
  void free_after(Lane& lane, const Seized& seized, Waits waits);
  std::optional<Nodes> end_of_temporary(const BlockUses& uses, const CapturePoint& point,
                                        const StreamRef& stream);

  // Waits for the whole context, which finishes every stream's frees.
  void wait_for_all_streams();
  // Waits for the other devices that can reach this memory.
  bool others_are_idle() noexcept;
  bool has_unfinished();
  void wait_for_memory_in_transit();
  void collect_from_graphs();
  bool wait_for_news_of_graphs();
  Bytes release_finished(Bytes keep, Patience patience);
  Bytes release_with_wait(Bytes keep);
  // See Note [Huge pages].
  void expect_idle_huge_pages();
  void replace_huge_pages(StreamHeap& stream, Effort effort);
  void release_idle(std::chrono::milliseconds age);
  void return_to_limit(Patience patience);

  const std::uint64_t serial_;
  // Relaxed: a hit that is a moment late is still safe. Changed under the shared heap's lock.
  std::atomic<std::uint64_t> fast_serial_;
  ArenaParts parts_;
  std::string device_name_;  // For a profile, which may be saved after the driver has shut down.
  std::string backing_reason_;
  ContextWait context_wait_;
  Uses uses_;
  GraphMemory graphs_;
  Exports exports_;
  std::unique_ptr<SharedHeap> shared_;
  std::unique_ptr<BackingStore> backing_;
  std::optional<Inheritance> inheritance_;  // Only of host memory.

  // Relaxed: they guard no data.
  std::atomic<std::uint64_t> failures_ = 0;
  std::atomic<bool> has_idle_huge_pages_ = false;
  std::atomic<std::uint64_t> next_share_out_ = 0;  // A count of fences.
  // Two of the `Ceilings`, as the last miss has found them.
  std::atomic<Bytes> ample_ = Footprint::kNoLimit;
  std::atomic<Bytes> bound_ = Footprint::kNoLimit;
  // Freed since the last wait for all streams, behind streams that may never be fenced again.
  std::atomic<Bytes> stranded_ = 0;
  std::atomic<std::uint64_t> allocations_at_warm_up_ = 0;
  std::atomic<ThreadSerial> warming_up_ = ThreadSerial::none;  // Who has a `Held`.
  // What a profile asked for, and what was reserved for it.
  std::atomic<Bytes> needed_before_ = 0;
  std::atomic<Bytes> reserved_as_before_ = 0;

  // An error's line on who holds the memory, which is kept for a while if it took long to find.
  struct Holders {
    std::string line;
    std::chrono::steady_clock::time_point good_until;
  };
  Guarded<Holders> holders_;  // A leaf.

  // The background thread's own.
  std::chrono::steady_clock::time_point next_idle_round_;
  std::uint64_t calls_at_idle_round_ = 0;
};

}  // namespace warmpool
