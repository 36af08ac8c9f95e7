#include "telemetry/tally.hpp"

#include <algorithm>
#include <bit>

#include "telemetry/snapshot.hpp"

namespace warmpool {
namespace {

void add_counts(Tally& sum, const Tally& tally) {
  sum.frees.add(tally.frees.get());
  sum.cache_hits.add(tally.cache_hits.get());
  sum.heap_hits.add(tally.heap_hits.get());
  sum.misses.add(tally.misses.get());
  sum.live.add(tally.live.get());
}

void add_latency(Tally& sum, const Tally& tally) {
  sum.slow_nanoseconds.add(tally.slow_nanoseconds.get());
  sum.slowest_nanoseconds.set(
      std::max(sum.slowest_nanoseconds.get(), tally.slowest_nanoseconds.get()));
  for (std::size_t i = 0; i < Latency::kBuckets; ++i) {
    sum.slow_buckets[i].add(tally.slow_buckets[i].get());
  }
}

}  // namespace

void Tally::took(std::uint64_t nanoseconds) noexcept {
  static_assert(std::tuple_size_v<decltype(slow_buckets)> == Latency::kBuckets);
  const auto bucket = static_cast<std::size_t>(std::bit_width(nanoseconds / 1000));
  slow_buckets[std::min(bucket, Latency::kBuckets - 1)].add(1);
  slow_nanoseconds.add(nanoseconds);
  if (nanoseconds > slowest_nanoseconds.get()) slowest_nanoseconds.set(nanoseconds);
}

void balance(Stats& stats) noexcept {
  stats.reserved_bytes = std::max(stats.reserved_bytes, stats.live_bytes);
  stats.peak_reserved_bytes = std::max(stats.peak_reserved_bytes, stats.reserved_bytes);
  const Bytes free = stats.reserved_bytes - stats.live_bytes;
  stats.graph_bytes = std::min(stats.graph_bytes, free);
  stats.waiting_bytes = std::min(stats.waiting_bytes, free - stats.graph_bytes);
  stats.unfenced_bytes = std::min(stats.unfenced_bytes, stats.waiting_bytes);
  stats.cached_bytes = free - stats.graph_bytes - stats.waiting_bytes;
}

std::shared_ptr<Tally> Tallies::hold(const std::shared_ptr<Tally>& existing) {
  for (Entry& entry : entries_) {
    if (entry.tally == existing) {
      ++entry.holds;
      return existing;
    }
  }
  entries_.push_back({std::make_shared<Tally>(), 1, 0});
  return entries_.back().tally;
}

void Tallies::drop(const Tally& tally) {
  const auto entry = std::find_if(entries_.begin(), entries_.end(),
                                  [&](const Entry& each) { return each.tally.get() == &tally; });
  if (--entry->holds > 0) return;
  add_counts(departed_, tally);
  add_latency(departed_, tally);
  entries_.erase(entry);
}

void Tallies::add_latencies(Latency& sum) const {
  Tally all;
  add_latency(all, departed_);
  for (const Entry& entry : entries_) add_latency(all, *entry.tally);
  sum.nanoseconds += all.slow_nanoseconds.get();
  sum.worst_nanoseconds = std::max(sum.worst_nanoseconds, all.slowest_nanoseconds.get());
  for (std::size_t i = 0; i < Latency::kBuckets; ++i) sum.buckets[i] += all.slow_buckets[i].get();
}

// An exact peak would need one counter that every call writes. Instead each thread's own peak is
// added to the lower of what the others held at this sample and at the one before.
void Tallies::sample(Stats& stats, Bytes ceiling) {
  Tally sum;
  add_counts(sum, departed_);
  std::int64_t live = departed_.live.get();
  // Each figure is read twice and the lower counts. Otherwise what one thread allocates and another
  // frees between the two readings would seem to be live.
  for (Entry& entry : entries_) entry.live_now = entry.tally->live.get();
  for (Entry& entry : entries_) {
    add_counts(sum, *entry.tally);
    entry.live_now = std::min(entry.live_now, entry.tally->live.get());
    live += entry.live_now;
  }
  std::int64_t peak = live;
  for (Entry& entry : entries_) {
    const std::int64_t own = entry.live_now;
    const std::int64_t others = std::min(live - own, live_at_sample_ - entry.live_at_sample);
    peak = std::max(peak, entry.tally->peak.exchange(own) + others);
    entry.live_at_sample = own;
  }
  live_at_sample_ = live;
  peak_ = std::max(peak_, std::min(peak, static_cast<std::int64_t>(ceiling)));

  stats.live_bytes = static_cast<Bytes>(std::clamp<std::int64_t>(live, 0, peak_));
  stats.peak_live_bytes = static_cast<Bytes>(peak_);
  stats.thread_cache_hits = sum.cache_hits.get();
  stats.stream_heap_hits = sum.heap_hits.get();
  stats.allocations = sum.cache_hits.get() + sum.heap_hits.get() + sum.misses.get();
  stats.deallocations = sum.frees.get();
  stats.live_blocks = left_of(stats.allocations, stats.deallocations);
}

}  // namespace warmpool
