#include "order/fence_queue.hpp"

#include <algorithm>
#include <cassert>
#include <utility>

namespace warmpool {

bool FenceQueue::record(const StreamRef& stream, Epoch epoch) {
  assert(empty() || fences_[count_ - 1].epoch < epoch);
  if (count_ == fences_.size()) poll();
  CUevent event = events_.take();
  bool recorded = false;
  try {
    recorded = events_.record(event, stream);
  } catch (...) {
    events_.give_back(event);
    throw;
  }
  if (!recorded) {
    events_.give_back(event);
    return false;
  }
  // A full queue drops its newest fence, never its oldest, so a stream that lags still makes
  // progress.
  if (count_ == fences_.size()) events_.give_back(fences_[--count_].event);
  fences_[count_++] = {event, epoch};
  return true;
}

void FenceQueue::poll() {
  // The newest fence is queried first: if the stream has caught up, that one query settles them
  // all.
  if (!empty() && events_.has_finished(fences_[count_ - 1].event)) finish_through(fenced());
  while (count_ > 1 && events_.has_finished(fences_[0].event)) finish_through(fences_[0].epoch);
}

void FenceQueue::leave_to_next_wait(Epoch epoch) noexcept {
  learn_from_waits();
  if (epoch <= left_[1].epoch) return;
  left_[1] = {epoch, events_.waits().begun()};
  if (left_[0].epoch <= finished_) left_[0] = left_[1];
}

void FenceQueue::learn_from_waits() noexcept {
  if (left_[1].epoch <= finished_) return;
  for (const LeftToWait& left : left_) {
    if (events_.waits().has_waited_since(left.waits)) finish_through(left.epoch);
  }
  if (left_[0].epoch <= finished_) left_[0] = left_[1];
}

std::chrono::steady_clock::duration FenceQueue::stalled_for() noexcept {
  const auto now = std::chrono::steady_clock::now();
  if (std::exchange(stalled_at_, finished_) != finished_) stalled_since_ = now;
  return now - stalled_since_;
}

void FenceQueue::finish_if_queued(const Fence& fence) noexcept {
  if (std::ranges::count(unfinished(), fence) != 0) finish_through(fence.epoch);
}

void FenceQueue::finish_through(Epoch epoch) noexcept {
  finished_ = std::max(finished_, epoch);
  std::size_t kept = 0;
  for (std::size_t i = 0; i < count_; ++i) {
    if (fences_[i].epoch <= finished_) {
      events_.give_back(fences_[i].event);
    } else {
      fences_[kept++] = fences_[i];
    }
  }
  count_ = kept;
}

}  // namespace warmpool
