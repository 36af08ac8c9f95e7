#pragma once

#include <deque>
#include <map>
#include <optional>
#include <set>

#include "base/process/ticker.hpp"
#include "pool/arena.hpp"
#include "pool/pool_observer.hpp"

namespace warmpool {

// A pool's arenas over time: none until the first call, a new one after each device reset, and
// none once the pool is destroyed.
class Arenas {
 public:
  Arenas(std::optional<int> device, Settings settings)
      : settings_(std::move(settings)), device_(device), limit_(settings_.limit) {}
  // For pinned memory, which goes with the leader's device.
  Arenas(Arenas& leader, Settings settings, Memory memory)
      : settings_(std::move(settings)),
        memory_{memory.kind, std::move(memory.account), leader.memory_.attachments},
        leader_(leader),
        limit_(settings_.limit) {}

  // For the fast path: it may be null, or reset and not yet noticed.
  [[nodiscard]] Arena* latest() const noexcept { return latest_.load(std::memory_order_acquire); }

  // As `latest`, but null in a watched pool, whose calls are recorded or have their stacks sampled.
  // Other pools' hits so pay nothing for either.
  [[nodiscard]] Arena* unwatched() const noexcept {
    return unwatched_.load(std::memory_order_acquire);
  }
  [[nodiscard]] bool is_watched() const noexcept { return watched_; }

  // Before the first use. It holds for the keepers that this one leads.
  void set_observer(PoolObserver& observer) noexcept { observer_ = &observer; }
  [[nodiscard]] PoolObserver& observer() const noexcept { return *leader_.observer_; }

  // The arena whose context is alive, or null. One that was reset is closed.
  Arena* living();

  // The open arena, or else the last one that a reset closed, or null. Asks the driver nothing.
  std::shared_ptr<Arena> last_opened();

  // Makes one if need be.
  Arena& open();

  // Returns whether a block or an attachment that names this pool may still exist.
  bool destroy() noexcept;
  [[nodiscard]] bool is_destroyed() const noexcept {
    return destroyed_.load(std::memory_order_relaxed);
  }

  int device();
  // Settles on the calling thread's device if none is chosen yet, without starting CUDA.
  void choose_device();

  // For the preload, before the first use: the pool lives in that context, or with null in the
  // primary one, and does not keep it alive.
  void borrow_context(CUcontext context) noexcept { borrowed_ = context; }
  // Ends the borrowing of a primary context, at any time. Does not start CUDA.
  void keep_context();

  // Whether every reset comes between `pause` and `resume`, as under the preload.
  [[nodiscard]] bool sees_resets_coming() const noexcept { return leader_.borrowed_.has_value(); }

  // Around a call that may end the context: the background thread stops, and starts again.
  void pause();
  void resume();

  // Held by an observer around its driver calls, so that `pause` waits for them. False in a pause.
  class Unpaused {
   public:
    explicit Unpaused(Arenas& arenas) noexcept : leader_(arenas.leader_) {
      ++leader_.unpaused_;
      held_ = leader_.pauses_ == 0;
    }
    Unpaused(const Unpaused&) = delete;
    Unpaused& operator=(const Unpaused&) = delete;
    ~Unpaused() { --leader_.unpaused_; }
    explicit operator bool() const noexcept { return held_; }

   private:
    Arenas& leader_;
    bool held_;
  };

  // A destroyed context cannot be asked whether it is. Nothing names its blocks any more.
  void close_ended_context();

  // Has the device and the attachments.
  [[nodiscard]] Arenas& leader() const noexcept { return leader_; }

  // These hold for later arenas too.
  void set_limit(std::optional<Amount> limit);
  void enable_peer_access(int peer);

  [[nodiscard]] const std::optional<Bytes>& stacks() const noexcept {
    return leader_.settings_.stacks;
  }
  [[nodiscard]] bool checks() const noexcept { return settings_.check; }

  // Whether the address was a live block when the device was reset.
  bool was_lost_to_reset(Address address);

  // Attachments are counted by stream, so that a reset can end them without their handles.
  void add_attachment(StreamId id, const Arena& arena);
  // Both give whether a reset has ended it.
  bool remove_attachment(StreamId id);
  bool is_attachment_ended(StreamId id);

 private:
  std::shared_ptr<Arena> make_arena(const driver::Context& context,
                                    const std::optional<std::string>& transport);
  void set_latest(Arena* arena) noexcept;
  void tend_if_needed();
  void wake_ticker();
  void close_after_reset();

  bool has_ended(Attachments::Life life);

  // Stored with release under the mutex; pairs with `latest`.
  std::atomic<Arena*> latest_ = nullptr;
  std::atomic<Arena*> unwatched_ = nullptr;  // Likewise.
  std::atomic<bool> destroyed_ = false;      // Relaxed: destruction may not race a call.
  const Settings settings_;
  const Memory memory_{};
  Arenas& leader_ = *this;
  const bool watched_ = leader_.settings_.stacks || !leader_.settings_.record.empty();
  PoolObserver* observer_ = nullptr;
  std::optional<CUcontext> borrowed_;

  alignas(64) std::mutex mutex_;
  std::optional<int> device_;
  // Sequentially consistent: of a pause and an `Unpaused` that race, one sees the other.
  std::atomic<int> pauses_ = 0;
  std::atomic<int> unpaused_ = 0;
  bool keeps_context_ = false;
  std::optional<driver::Context> kept_;  // Retained for an open arena that had borrowed it.
  std::optional<Amount> limit_;
  std::set<int> peers_;
  std::unique_ptr<Ticker> ticker_;
  std::shared_ptr<Arena> open_;
  // Kept for a while: threads that notice the same reset may still be reading them.
  std::deque<std::shared_ptr<Arena>> closed_;
  bool lost_blocks_ = false;
};

}  // namespace warmpool
