#pragma once

#include <deque>
#include <optional>
#include <set>
#include <vector>

#include "base/process/ticker.hpp"
#include "pool/arena/arena.hpp"

namespace warmpool {

// The arenas of one kind of memory over time: none until the first call, a new one after each
// device reset, and none once the pool is destroyed.
class Arenas {
 public:
  Arenas(Device& device, const KindTraits& kind);

  // For the fast path. The result may be null, or an arena whose reset has not been noticed yet.
  [[nodiscard]] Arena* latest() const noexcept { return latest_.load(std::memory_order_acquire); }

  // As `latest`, but null in a watched pool, whose calls are recorded or have their stacks sampled.
  // The hits of an unwatched pool therefore pay nothing for recording or sampling.
  [[nodiscard]] Arena* unwatched() const noexcept {
    return unwatched_.load(std::memory_order_acquire);
  }
  [[nodiscard]] bool is_watched() const noexcept { return watched_; }

  // The arena whose context is alive, or null. It closes an arena whose context was reset.
  Arena* living();

  // The living arena, which it makes if need be.
  Arena& open();

  // The open arena, or else the last one that a reset closed, or null. Asks the driver nothing.
  std::shared_ptr<Arena> last_opened();

  // Whether the address was a live block when the device was reset.
  bool was_lost_to_reset(Address address);

  // For a context that the program has destroyed, which can no longer be asked whether it is alive.
  void close_ended_context();

  // Returns whether a block that names this pool may still exist.
  bool destroy() noexcept;
  [[nodiscard]] bool is_destroyed() const noexcept {
    return destroyed_.load(std::memory_order_relaxed);
  }

  // Makes an embedded pool retain the primary context from now on. Does not start CUDA.
  void keep_context();

  // The background thread runs while the settings or the limit need it, except in a halt.
  void stop_tending();
  void resume_tending();

  // From now on the limit, peer access, the tending and each reset apply to `follower` too. It is a
  // region's, has no arena yet, and lives as long as this object.
  void lead(Arenas& follower);

  // The limit and peer access hold for later arenas too.
  void set_limit(std::optional<Amount> limit);
  void enable_peer_access(int peer);

 private:
  std::shared_ptr<Arena> make_arena(const driver::Context& context,
                                    const std::optional<std::string>& transport);
  std::vector<Arenas*> followers();
  void set_latest(Arena* arena) noexcept;
  void tend_if_needed();
  void wake_ticker();
  void close_after_reset();

  // Stored with release under the mutex; pairs with `latest`.
  std::atomic<Arena*> latest_ = nullptr;
  std::atomic<Arena*> unwatched_ = nullptr;  // Stored as `latest_` is; pairs with `unwatched`.
  std::atomic<bool> destroyed_ = false;      // Relaxed: destruction may not race a call.
  const bool watched_;
  Device& device_;
  const KindTraits& kind_;
  const Settings settings_;

  alignas(64) std::mutex mutex_;  // It comes before those of the followers.
  std::vector<Arenas*> followers_;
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
