#include "telemetry/tally.hpp"

#include <algorithm>
#include <bit>

#include "telemetry/snapshot.hpp"
#include "telemetry/stat_names.hpp"

namespace warmpool {
namespace {

void add_counts(Tally& sum, const Tally& tally) {
  sum.frees.add(tally.frees.get());
  sum.cache_hits.add(tally.cache_hits.get());
  sum.heap_hits.add(tally.heap_hits.get());
  sum.misses.add(tally.misses.get());
  sum.bytes.live.add(tally.bytes.live.get());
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

void add_kind(Stats& sum, const Stats& more) noexcept {
  const Stats before = sum;
  for (const NamedStat& stat : kNamedStats) sum.*stat.field += more.*stat.field;
  sum.peak_live_bytes = std::max({before.peak_live_bytes, more.peak_live_bytes, sum.live_bytes});
  sum.peak_reserved_bytes =
      std::max({before.peak_reserved_bytes, more.peak_reserved_bytes, sum.reserved_bytes});
}

Tallies::~Tallies() {
  for (const Entry& entry : entries_) peaks_.remove(entry.tally->bytes);
}

std::shared_ptr<Tally> Tallies::hold(const std::shared_ptr<Tally>& existing) {
  for (Entry& entry : entries_) {
    if (entry.tally == existing) {
      ++entry.holds;
      return existing;
    }
  }
  auto tally = std::make_shared<Tally>();
  tally->peaks = &peaks_;
  entries_.reserve(entries_.size() + 1);
  peaks_.add(tally->bytes);
  entries_.push_back({tally, 1, 0});
  return tally;
}

void Tallies::drop(const Tally& tally) {
  const auto entry = std::find_if(entries_.begin(), entries_.end(),
                                  [&](const Entry& each) { return each.tally.get() == &tally; });
  if (--entry->holds > 0) return;
  peaks_.remove(tally.bytes);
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

void Tallies::sample(Stats& stats) {
  peaks_.review();
  Tally sum;
  add_counts(sum, departed_);
  std::int64_t live = departed_.bytes.live.get();
  // Read twice, as in `Peaks::measure`.
  for (Entry& entry : entries_) entry.live_now = entry.tally->bytes.live.get();
  for (const Entry& entry : entries_) {
    add_counts(sum, *entry.tally);
    live += std::min(entry.live_now, entry.tally->bytes.live.get());
  }
  stats.live_bytes =
      std::min(static_cast<Bytes>(std::max<std::int64_t>(live, 0)), peaks_.reserved());
  peaks_.raise_live(stats.live_bytes);
  stats.peak_live_bytes = peaks_.live();
  stats.thread_cache_hits = sum.cache_hits.get();
  stats.stream_heap_hits = sum.heap_hits.get();
  stats.allocations = sum.cache_hits.get() + sum.heap_hits.get() + sum.misses.get();
  stats.deallocations = sum.frees.get();
  stats.live_blocks = left_of(stats.allocations, stats.deallocations);
}

}  // namespace warmpool
