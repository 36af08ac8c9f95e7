#include "record/peaks.hpp"

#include <algorithm>

namespace warmpool {

void Peaks::add(ThreadBytes& thread) {
  const std::lock_guard lock(mutex_);
  entries_.push_back({&thread});
}

void Peaks::remove(const ThreadBytes& thread) noexcept {
  const std::lock_guard lock(mutex_);
  measure();
  const auto entry = std::ranges::find(entries_, &thread, &Entry::thread);
  of_departed_ += entry->live_now;
  entries_.erase(entry);
  share_out(nullptr);
}

void Peaks::shift(std::int64_t bytes) noexcept {
  const std::lock_guard lock(mutex_);
  measure();
  of_departed_ += bytes;
  measure();
  share_out(nullptr);
}

void Peaks::review() noexcept {
  const std::lock_guard lock(mutex_);
  measure();
  share_out(nullptr);
}

void Peaks::review_for(const ThreadBytes& thread) noexcept {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock) return;
  measure();
  share_out(&thread);
}

void Peaks::raise(std::atomic<Bytes>& peak, Bytes value) noexcept {
  Bytes highest = peak.load(std::memory_order_relaxed);
  while (value > highest &&
         !peak.compare_exchange_weak(highest, value, std::memory_order_relaxed)) {
  }
}

// Each thread's own peak is added to the lower of what the others hold now and held at the last
// review. That is exact for a single thread.
void Peaks::measure() noexcept {
  // Each count is read twice and the lower stands. Otherwise what one thread allocates and another
  // frees between the two readings would seem to be live.
  for (Entry& entry : entries_) entry.live_now = entry.thread->live.get();
  std::int64_t total = of_departed_;
  for (Entry& entry : entries_) {
    entry.live_now = std::min(entry.live_now, entry.thread->live.get());
    total += entry.live_now;
  }
  std::int64_t peak = std::max<std::int64_t>(total, 0);
  for (Entry& entry : entries_) {
    const std::int64_t others = std::min(total - entry.live_now, total_ - entry.live_before);
    peak = std::max(peak, entry.thread->peak.exchange(entry.live_now) + others);
    entry.live_before = entry.live_now;
  }
  total_ = total;
  raise_live(std::min(static_cast<Bytes>(peak), reserved()));
}

// Half of the room goes to the thread that has run out, so a long climb needs few reviews however
// many threads are idle.
void Peaks::share_out(const ThreadBytes* asker) noexcept {
  if (entries_.empty()) return;
  const std::int64_t most = static_cast<std::int64_t>(live() + live() / 100);
  const std::int64_t room = std::max<std::int64_t>(most - total_, 0);
  const std::int64_t extra = asker != nullptr ? room / 2 : 0;
  const std::int64_t each = (room - extra) / static_cast<std::int64_t>(entries_.size());
  for (const Entry& entry : entries_) {
    entry.thread->allowance.set(entry.live_now + each + (entry.thread == asker ? extra : 0));
  }
}

}  // namespace warmpool
