#pragma once

#include <atomic>
#include <cassert>

#include "base/backoff.hpp"

namespace warmpool {

// Keeps the library's own threads out of CUDA around a call that may end the context.
class Halts {
 public:
  // Held by such a thread around its driver calls. False in a halt, when it must make none.
  class Unhalted {
   public:
    explicit Unhalted(Halts& halts) noexcept : halts_(halts) {
      ++halts_.unhalted_;
      held_ = !halts_.any();
    }
    Unhalted(const Unhalted&) = delete;
    Unhalted& operator=(const Unhalted&) = delete;
    ~Unhalted() { --halts_.unhalted_; }
    explicit operator bool() const noexcept { return held_; }

   private:
    Halts& halts_;
    bool held_;
  };

  // Returns once no `Unhalted` is true any more.
  void begin() noexcept {
    ++count_;
    for (Backoff backoff; unhalted_ != 0;) backoff.pause();
  }
  void end() noexcept {
    assert(any());
    --count_;
  }
  [[nodiscard]] bool any() const noexcept { return count_ != 0; }

 private:
  // Sequentially consistent: of a halt and an `Unhalted` that race, one sees the other.
  std::atomic<int> count_ = 0;
  std::atomic<int> unhalted_ = 0;
};

}  // namespace warmpool
