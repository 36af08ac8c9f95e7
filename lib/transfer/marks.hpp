#pragma once

#include <array>
#include <chrono>

#include "order/events.hpp"

namespace warmpool::transfer {

// Points in the caller's stream that one copy can wait for, so that it need not wait for what is
// queued later. Where events cannot be used, a wait is for the whole stream: on another context's
// stream, and while event calls would block (see Note [Wait gate]).
class Marks {
 public:
  static constexpr std::size_t kCount = 16;

  // The stream's context must be current. `events` is null if the stream belongs to another context
  // than the pool's events.
  Marks(CUstream stream, Events* events) noexcept : stream_(stream), events_(events) {}
  Marks(const Marks&) = delete;
  Marks& operator=(const Marks&) = delete;
  ~Marks();

  [[nodiscard]] CUstream stream() const noexcept { return stream_; }

  void set(std::size_t index);
  void wait(std::size_t index);

  // Waits for all that is queued so far. Uses the first mark.
  void catch_up() {
    set(0);
    wait(0);
  }

  // As `catch_up`, but it gives false rather than wait for longer than `patience`.
  [[nodiscard]] bool catch_up_within(std::chrono::nanoseconds patience);

  // As `catch_up`, but it never throws. It is for when an exception is already on its way.
  void catch_up_quietly() noexcept;

 private:
  enum class State { passed, recorded, unrecorded };

  struct Mark {
    CUevent event = nullptr;
    State state = State::passed;
  };

  CUstream stream_;
  Events* events_;
  std::array<Mark, kCount> marks_{};
};

}  // namespace warmpool::transfer
