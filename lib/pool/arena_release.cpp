// Giving memory back: on request, for the limit, and in the background.
#include <algorithm>
#include <thread>

#include "base/log.hpp"
#include "base/text.hpp"
#include "memory/page_sizes.hpp"
#include "pool/arena.hpp"

namespace warmpool {
namespace {

using std::chrono::milliseconds;
using Clock = std::chrono::steady_clock;

// The driver reports a destroyed graph from a thread of its own, a fraction of this later.
constexpr milliseconds kGraphNewsDelay{2};
constexpr milliseconds kWatchPeriod{50};

}  // namespace

void Arena::wait_for_all_streams() {
  // Epochs are closed first: only what was freed before the wait began is finished by it.
  std::vector<StreamPoint> points = shared_->lock()->streams.close_epochs();
  const std::optional<StreamPoint> others = shared_->lock()->streams.close_epoch_of_other_devices();
  stranded_.store(0, std::memory_order_relaxed);
  context_wait_.wait();
  if (others) {
    context_wait_.wait_for_other_devices();
    points.push_back(*others);
  }
  for (const StreamPoint& point : points) point.stream->lock()->fences.finish_through(point.epoch);
}

// A function, so that the lock is gone before the rest of the caller's expression runs.
bool Arena::has_unfinished() { return shared_->lock()->has_unfinished(); }

void Arena::collect_from_graphs() {
  if (inheritance_) inheritance_->collect();
  std::vector<GraphMemory::Released> released = graphs_.collect();
  if (released.empty()) return;
  const auto shared = shared_->lock();
  for (GraphMemory::Released& memory : released) {
    if (memory.points.empty()) {
      shared->zones[memory.zone].insert(Span::finished(memory.extent));
    } else {
      shared->pending.add(memory.extent, std::move(memory.points));
    }
  }
}

bool Arena::wait_for_news_of_graphs() {
  if (graphs_.bytes() == 0) return false;
  const auto deadline = Clock::now() + kGraphNewsDelay;
  for (Backoff backoff; !graphs_.has_news() && Clock::now() < deadline;) backoff.pause();
  return graphs_.has_news();
}

Bytes Arena::release_finished(Bytes keep, Patience patience) {
  if (parts_.footprint.reserved() <= keep) return 0;
  collect_from_graphs();
  {
    const auto shared = shared_->lock();
    shared->streams.drain_caches();
    shared->gather_all();
  }
  return backing_->release({keep, patience});
}

Bytes Arena::release_with_wait(Bytes keep) {
  Bytes released = release_finished(keep, Patience::may_wait);
  const bool wants_more = parts_.footprint.reserved() > keep;
  // A destroyed graph is gone only once its last launch has ended. A released page is not free
  // while an address that it has left is still mapped.
  const bool stale = released != 0 && backing_->has_stale_mappings();
  if (stale || (wants_more && (graphs_.bytes() != 0 || has_unfinished()))) wait_for_all_streams();
  // Also without a wait: another thread may have seen a fence finish since the first round.
  if (wants_more) released += release_finished(keep, Patience::may_wait);
  if (stale) released += backing_->release({keep});
  while (parts_.footprint.reserved() > keep && wait_for_news_of_graphs()) {
    released += release_finished(keep, Patience::may_wait);
  }
  wait_for_memory_in_transit();
  return released;
}

void Arena::wait_for_memory_in_transit() {
  for (Backoff backoff; backing_->has_memory_in_transit();) backoff.pause();
}

Bytes Arena::trim(Bytes keep) {
  const nvtx::Range range("trim");
  parts_.warm_bytes.store(std::min(keep, parts_.warm()), std::memory_order_relaxed);
  const Bytes released = release_with_wait(keep);
  backing_->finish_ordered_frees();
  backing_->review_budget();
  return_to_limit(Patience::may_wait);
  if (log::wants(LogLevel::debug)) log::write(LogLevel::debug, "trimmed " + to_text(released));
  return released;
}

Bytes Arena::shrink(Bytes keep, Patience patience) {
  keep = std::max(keep, parts_.warm());
  if (parts_.footprint.reserved() <= keep) return 0;
  return patience == Patience::may_wait ? release_with_wait(keep)
                                        : release_finished(keep, patience);
}

void Arena::set_limit(Bytes limit) {
  parts_.footprint.set_limit(limit);
  keep_leases_within_room();
  backing_->review_budget();
}

void Arena::trim_to_limit() {
  return_to_limit(Patience::may_wait);
  trim(parts_.footprint.limit());
}

// Above the limit, hits are turned off: they would hand out what should go back to the driver.
void Arena::return_to_limit(Patience patience) {
  release_finished(parts_.settings.check ? 0 : parts_.footprint.limit(), patience);
  if (patience == Patience::may_wait) wait_for_memory_in_transit();
  const auto shared = shared_->lock();
  const std::uint64_t serial =
      parts_.settings.check || is_over_limit() || has_idle_huge_pages_ ? 0 : serial_;
  if (serial != fast_serial()) fast_serial_.store(serial, std::memory_order_relaxed);
}

// Hits are turned off meanwhile, since one could split those pages.
void Arena::expect_idle_huge_pages() {
  const auto shared = shared_->lock();
  has_idle_huge_pages_ = true;
  fast_serial_.store(0, std::memory_order_relaxed);
}

// It tries once for each free of such a block. A warm pool keeps what it has.
void Arena::replace_huge_pages(StreamHeap& stream, Effort effort) {
  if (effort < Effort::full || !has_idle_huge_pages_) return;
  if (parts_.warm() == 0) {
    InFlight flight = shared_->lock()->in_flight(nullptr, PageSizes::kHugeBlock);
    while (flight.await_progress(InFlight::kLongPatience)) {
    }
    shared_->lock()->gather(kLargeZone, &stream, Reach::all);
    backing_->replace_huge_pages(stream);
  }
  has_idle_huge_pages_ = false;
}

void Arena::release_idle(milliseconds age) {
  if (parts_.footprint.reserved() <= parts_.warm()) return;
  collect_from_graphs();
  const Stats now = stats();
  const std::uint64_t calls = now.allocations + now.deallocations;
  release_aged(age, std::exchange(calls_at_idle_round_, calls) == calls, Patience::never_wait);
}

void Arena::release_aged(milliseconds age, bool quiet, Patience patience) {
  {
    // Time is counted in the shared heap. A pool in use keeps its caches.
    const auto shared = shared_->lock();
    if (quiet) shared->streams.drain_caches();
    for (const Zone zone : kAllZones) {
      shared->gather(zone, nullptr, quiet ? Reach::all : Reach::sparing);
    }
  }
  backing_->release({parts_.warm(), patience, age});
}

std::optional<milliseconds> Arena::tend() {
  std::optional<milliseconds> next;
  const Footprint& footprint = parts_.footprint;
  if (fast_serial() == 0 || is_over_limit()) return_to_limit(Patience::never_wait);
  if (footprint.headroom() != 0 && footprint.reserved() > parts_.warm()) {
    const Bytes lacking = left_of(footprint.headroom(), footprint.device_free());
    const Bytes keep = std::max(left_of(footprint.reserved(), lacking), parts_.warm());
    if (lacking != 0) release_finished(keep, Patience::never_wait);
  }
  if (footprint.headroom() != 0 || is_over_limit()) next = kWatchPeriod;
  if (const std::optional<milliseconds> age = parts_.settings.idle_release) {
    const milliseconds period = std::max(*age / 4, milliseconds(1));
    if (Clock::now() >= next_idle_round_) {
      next_idle_round_ = Clock::now() + period;
      release_idle(*age);
    }
    next = std::min(next.value_or(period), period);
  }
  return next;
}

}  // namespace warmpool
