#include "pool/arena/trimmer.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "base/text.hpp"
#include "memory/page_sizes.hpp"

namespace warmpool {
namespace {

using std::chrono::milliseconds;
using Clock = std::chrono::steady_clock;

constexpr milliseconds kWatchPeriod{50};

}  // namespace

Bytes Trimmer::release_finished(Bytes keep, Patience patience) {
  if (parts_.footprint.reserved() <= keep) return 0;
  tiers_.collect_from_graphs();
  {
    const auto shared = tiers_.shared.lock();
    shared->streams.drain_caches();
    shared->gather_all();
  }
  return tiers_.backing->release({keep, patience});
}

Bytes Trimmer::release_with_wait(Bytes keep) {
  Bytes released = release_finished(keep, Patience::may_wait);
  const bool wants_more = parts_.footprint.reserved() > keep;
  // A destroyed graph is gone only once its last launch has ended. A released page is not free
  // while an address that it has left is still mapped.
  const bool stale = released != 0 && tiers_.backing->has_stale_mappings();
  if (stale || (wants_more && (tiers_.graphs.bytes() != 0 || tiers_.has_unfinished())))
    finisher_.wait_for_all_streams();
  // A second round runs even if there was no wait: another thread may have seen a fence finish
  // since the first round.
  if (wants_more) released += release_finished(keep, Patience::may_wait);
  if (stale) released += tiers_.backing->release({keep});
  while (parts_.footprint.reserved() > keep && finisher_.wait_for_news_of_graphs()) {
    released += release_finished(keep, Patience::may_wait);
  }
  return released;
}

void Trimmer::wait_for_memory_in_transit() {
  for (Backoff backoff; tiers_.backing->has_memory_in_transit();) backoff.pause();
}

Bytes Trimmer::trim(Bytes keep) {
  const nvtx::Range range("trim");
  parts_.warm_bytes.store(std::min(keep, parts_.warm()), std::memory_order_relaxed);
  const Bytes released = release_with_wait(keep);
  wait_for_memory_in_transit();
  tiers_.backing->finish_ordered_frees();
  tiers_.review_budget();
  return_to_limit(Patience::may_wait);
  if (log::wants(LogLevel::debug)) log::write(LogLevel::debug, "trimmed " + to_text(released));
  return released;
}

Bytes Trimmer::shrink(Bytes keep, Patience patience) {
  keep = std::max(keep, parts_.warm());
  if (parts_.footprint.reserved() <= keep) return 0;
  return patience == Patience::may_wait ? release_with_wait(keep)
                                        : release_finished(keep, patience);
}

void Trimmer::set_limit(Bytes limit) {
  parts_.footprint.set_limit(limit);
  tiers_.keep_leases_within_room();
  tiers_.review_budget();
}

void Trimmer::trim_to_limit() {
  return_to_limit(Patience::may_wait);
  trim(parts_.footprint.limit());
}

// Above the limit, hits are turned off: they would hand out what should go back to the driver.
void Trimmer::return_to_limit(Patience patience) {
  const bool keeps_blocks = tiers_.backing->traits.keeps_blocks;
  release_finished(keeps_blocks ? parts_.footprint.limit() : 0, patience);
  if (patience == Patience::may_wait) wait_for_memory_in_transit();
  const auto shared = tiers_.shared.lock();
  tiers_.hits.turn(keeps_blocks && !is_over_limit() && !has_idle_huge_pages_);
}

// Hits are turned off, because a hit could split the freed huge pages among smaller blocks.
void Trimmer::expect_idle_huge_pages() {
  const auto shared = tiers_.shared.lock();
  has_idle_huge_pages_ = true;
  tiers_.hits.turn(false);
}

// The replacement is tried once for each free of a block on huge pages. A warm pool keeps what it
// has.
void Trimmer::replace_huge_pages(StreamHeap& stream) {
  if (!has_idle_huge_pages_) return;
  if (parts_.warm() == 0) {
    InFlight flight = tiers_.shared.lock()->in_flight(nullptr, PageSizes::kHugeBlock);
    while (flight.await_progress(InFlight::kLongPatience)) {
    }
    tiers_.shared.lock()->gather(kLargeZone, &stream, Reach::all);
    tiers_.backing->replace_huge_pages(stream);
  }
  has_idle_huge_pages_ = false;
}

void Trimmer::release_idle(milliseconds age) {
  if (parts_.footprint.reserved() <= parts_.warm()) return;
  tiers_.collect_from_graphs();
  const Stats now = tiers_.sample();
  const std::uint64_t calls = now.allocations + now.deallocations;
  release_aged(age, std::exchange(calls_at_idle_round_, calls) == calls, Patience::never_wait);
}

void Trimmer::release_aged(milliseconds age, bool quiet, Patience patience) {
  {
    // Idle time is counted only in the shared heap. A pool in use keeps its caches.
    const auto shared = tiers_.shared.lock();
    if (quiet) shared->streams.drain_caches();
    for (const Zone zone : kAllZones) {
      shared->gather(zone, nullptr, quiet ? Reach::all : Reach::sparing);
    }
  }
  tiers_.backing->release({parts_.warm(), patience, age});
}

std::optional<milliseconds> Trimmer::tend() {
  std::optional<milliseconds> next;
  const Footprint& footprint = parts_.footprint;
  if (!tiers_.hits.is_on() || is_over_limit()) return_to_limit(Patience::never_wait);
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
