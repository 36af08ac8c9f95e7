#pragma once

#include <atomic>
#include <cstdint>

namespace warmpool {

// Lets one thread use its cache with no locked instruction, and another take it over rarely.
//
// The owner says "inside" and then reads the state; the visitor closes the state and then reads
// "inside". One of them must see the other, which takes a full barrier on both sides. The visitor
// pays for both, with membarrier; where the kernel refuses that, the owner pays for its own.
class AsymmetricLock {
 public:
  AsymmetricLock() noexcept;

  // Registers the process for membarrier, which the first lock would otherwise do. The kernel takes
  // 15 ms for that once the process has two threads.
  static void prepare() noexcept;

  // The owner's hold on the lock. It converts to false while a visitor has closed the lock, and the
  // owner then does without its cache.
  class Entered {
   public:
    explicit Entered(AsymmetricLock& lock) noexcept : lock_(lock) {
      lock.inside_.store(true, std::memory_order_relaxed);
      std::atomic_signal_fence(std::memory_order_seq_cst);
      open_ = lock.state_.load(std::memory_order_acquire) == State::open || lock.enter_slowly();
    }
    Entered(const Entered&) = delete;
    Entered& operator=(const Entered&) = delete;
    ~Entered() { lock_.inside_.store(false, std::memory_order_release); }
    explicit operator bool() const noexcept { return open_; }

   private:
    AsymmetricLock& lock_;
    bool open_;
  };

  // Only one thread may visit at a time. It closes any number of locks and calls `barrier` once.
  // Then, for each lock, it waits for the owner, uses the cache and reopens. If `barrier` fails, it
  // only reopens.
  void close() noexcept { state_.store(State::closed); }
  [[nodiscard]] static bool barrier() noexcept;
  void wait_for_owner() const noexcept;
  void reopen() noexcept;

 private:
  enum class State : std::uint8_t { open, open_with_barrier, closed };

  bool enter_slowly() noexcept;

  // The release store in ~Entered pairs with the load in `wait_for_owner`.
  std::atomic<bool> inside_ = false;
  // The release store in `reopen` pairs with the load in Entered's constructor.
  std::atomic<State> state_ = State::closed;
};

}  // namespace warmpool
