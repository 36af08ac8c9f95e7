#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <span>

#include "heap/span.hpp"
#include "order/events.hpp"

namespace warmpool {

// One stream's unfinished fences, oldest first. Its owner locks it, and holds a pass of the wait
// gate around `record` and `poll`.
class FenceQueue {
 public:
  static constexpr std::size_t kMostFences = 8;

  struct Fence {
    CUevent event = nullptr;
    Epoch epoch = Epoch::finished;

    bool operator==(const Fence&) const = default;
  };

  explicit FenceQueue(Events& events) : events_(events) {}

  // Fences `epoch` and all before it. False if the stream is blocked by a capture.
  bool record(const StreamRef& stream, Epoch epoch);

  // Learns which fences have finished.
  void poll();

  // Lets the next context-wide wait finish `epoch`; see Note [Waits as fences]. Neither this call
  // nor `learn_from_waits` needs a pass of the wait gate.
  void leave_to_next_wait(Epoch epoch) noexcept;
  void learn_from_waits() noexcept;
  // As `fenced`, with what has been left to a wait.
  [[nodiscard]] Epoch expected() const noexcept { return std::max(fenced(), left_[1].epoch); }
  // Whether some epoch will finish with no further call on the stream.
  [[nodiscard]] bool can_progress() const noexcept {
    return !empty() || (left_[0].epoch > finished_ && events_.gate().is_closed());
  }

  // How long the stream has finished nothing, counted from the first time that this was asked.
  std::chrono::steady_clock::duration stalled_for() noexcept;

  // For when the caller knows by other means that `epoch` has finished.
  void finish_through(Epoch epoch) noexcept;

  [[nodiscard]] Epoch finished() const noexcept { return finished_; }
  [[nodiscard]] bool empty() const noexcept { return count_ == 0; }
  // The epoch that `finished` will reach with no further fence.
  [[nodiscard]] Epoch fenced() const noexcept {
    return empty() ? finished_ : fences_[count_ - 1].epoch;
  }

  // A copy of a fence from `unfinished` may be queried with no lock held. But a fence that has left
  // the queue meanwhile may have lent its event to another stream, so report the answer by
  // `finish_if_queued`.
  void finish_if_queued(const Fence& fence) noexcept;
  [[nodiscard]] std::span<const Fence> unfinished() const noexcept {
    return {fences_.data(), count_};
  }

 private:
  struct LeftToWait {
    Epoch epoch = Epoch::finished;
    WaitLog::Count waits{};
  };

  Events& events_;
  Epoch finished_ = Epoch::finished;
  std::array<LeftToWait, 2> left_;  // The oldest and the newest.
  Epoch stalled_at_ = Epoch::last;
  std::chrono::steady_clock::time_point stalled_since_;
  std::size_t count_ = 0;
  std::array<Fence, kMostFences> fences_;
};

}  // namespace warmpool
