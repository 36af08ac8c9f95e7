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

  // What the first lock would do. The kernel takes 15 ms for it once the process has two threads.
  static void prepare() noexcept;

  // For the owner. False while the lock is closed; the owner then does without its cache.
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

  // For one visitor at a time: close any number of locks, call `barrier` once, and then for each
  // wait, visit and reopen. If `barrier` fails, just reopen.
  void close() noexcept { state_.store(State::closed); }
  [[nodiscard]] static bool barrier() noexcept;
  void wait_for_owner() const noexcept;
  void reopen() noexcept;

 private:
  enum class State : std::uint8_t { open, open_with_barrier, closed };

  bool enter_slowly() noexcept;

  // Its release in ~Entered pairs with `wait_for_owner`.
  std::atomic<bool> inside_ = false;
  // Its release in `reopen` pairs with Entered.
  std::atomic<State> state_ = State::closed;
};

}  // namespace warmpool
