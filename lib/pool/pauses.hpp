#pragma once

#include <atomic>
#include <cassert>

#include "base/backoff.hpp"

namespace warmpool {

// Keeps the library's own threads out of CUDA around a call that may end the context.
class Pauses {
 public:
  // Held by such a thread around its driver calls. False in a pause, when it must make none.
  class Unpaused {
   public:
    explicit Unpaused(Pauses& pauses) noexcept : pauses_(pauses) {
      ++pauses_.unpaused_;
      held_ = !pauses_.any();
    }
    Unpaused(const Unpaused&) = delete;
    Unpaused& operator=(const Unpaused&) = delete;
    ~Unpaused() { --pauses_.unpaused_; }
    explicit operator bool() const noexcept { return held_; }

   private:
    Pauses& pauses_;
    bool held_;
  };

  // Returns once no `Unpaused` is true any more.
  void begin() noexcept {
    ++count_;
    for (Backoff backoff; unpaused_ != 0;) backoff.pause();
  }
  void end() noexcept {
    assert(any());
    --count_;
  }
  [[nodiscard]] bool any() const noexcept { return count_ != 0; }

 private:
  // Sequentially consistent: of a pause and an `Unpaused` that race, one sees the other.
  std::atomic<int> count_ = 0;
  std::atomic<int> unpaused_ = 0;
};

}  // namespace warmpool
