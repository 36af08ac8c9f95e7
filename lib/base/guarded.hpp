// Note [Lock order]: a thread takes these only from left to right.
//
//   the mutex of `Arenas`, growth mutex, shared heap, a thread cache, one stream heap, leaves
//
// A stream's heap may be followed by the thread's own heap for calls without a stream. A temporary
// `Access` lasts to the end of its full expression. Any other mutex is a leaf, or says where it
// comes. No lock is held across a wait for the device, or across a call of the user's.
#pragma once

#include <atomic>
#include <chrono>
#include <mutex>
#include <utility>

#include "base/backoff.hpp"

namespace warmpool {

// Takes one locked instruction to lock and none to unlock, where std::mutex needs two in all.
class SpinLock {
 public:
  void lock() noexcept {
    if (held_.exchange(true, std::memory_order_acquire)) [[unlikely]] {
      lock_contended();
    }
  }
  void unlock() noexcept { held_.store(false, std::memory_order_release); }

 private:
  [[gnu::noinline]] void lock_contended() noexcept {
    Backoff backoff;
    do {
      backoff.pause();
    } while (held_.load(std::memory_order_relaxed) ||
             held_.exchange(true, std::memory_order_acquire));
  }

  std::atomic<bool> held_ = false;  // The exchange pairs with the store in `unlock`.
};

// A mutex that spins for a while before it sleeps. It suits locks that are usually held for less
// time than it takes to wake a thread.
class SpinningMutex {
 public:
  void lock() {
    if (!mutex_.try_lock()) lock_contended();
    seems_held_.store(true, std::memory_order_relaxed);
  }
  void unlock() noexcept {
    seems_held_.store(false, std::memory_order_relaxed);
    mutex_.unlock();
  }

 private:
  [[gnu::noinline]] void lock_contended() {
    using Clock = std::chrono::steady_clock;
    for (const auto end = Clock::now() + std::chrono::microseconds(50); Clock::now() < end;) {
      relax();
      if (!seems_held_.load(std::memory_order_relaxed) && mutex_.try_lock()) return;
    }
    mutex_.lock();
  }

  std::mutex mutex_;
  std::atomic<bool> seems_held_ = false;  // Lets waiters spin without writing. It guards no data.
};

// A value that can be reached only with its lock held.
template <typename T, typename Mutex = std::mutex>
class Guarded {
 public:
  class Access {
   public:
    explicit Access(Guarded& owner) : owner_(owner) { owner.mutex_.lock(); }
    Access(const Access&) = delete;
    Access& operator=(const Access&) = delete;
    ~Access() { owner_.mutex_.unlock(); }

    T* operator->() const noexcept { return &owner_.value_; }
    T& operator*() const noexcept { return owner_.value_; }

   private:
    Guarded& owner_;
  };

  template <typename... Arguments>
  explicit Guarded(Arguments&&... arguments) : value_(std::forward<Arguments>(arguments)...) {}

  [[nodiscard]] Access lock() { return Access(*this); }

 private:
  Mutex mutex_;
  T value_;
};

}  // namespace warmpool
