#include "record/thread_counters.hpp"

#include <algorithm>
#include <bit>

#include "inspect/snapshot/snapshot.hpp"
#include "record/stat_names.hpp"

namespace warmpool {
namespace {

void add_counts(ThreadCounters& sum, const ThreadCounters& counters) {
  sum.frees.add(counters.frees.get());
  sum.cache_hits.add(counters.cache_hits.get());
  sum.heap_hits.add(counters.heap_hits.get());
  sum.misses.add(counters.misses.get());
  sum.bytes.live.add(counters.bytes.live.get());
}

void add_latency(ThreadCounters& sum, const ThreadCounters& counters) {
  sum.slow_nanoseconds.add(counters.slow_nanoseconds.get());
  sum.slowest_nanoseconds.set(
      std::max(sum.slowest_nanoseconds.get(), counters.slowest_nanoseconds.get()));
  for (std::size_t i = 0; i < Latency::kBuckets; ++i) {
    sum.slow_buckets[i].add(counters.slow_buckets[i].get());
  }
}

}  // namespace

void ThreadCounters::took(std::uint64_t nanoseconds) noexcept {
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

CounterList::~CounterList() {
  for (const Entry& entry : entries_) peaks_.remove(entry.counters->bytes);
}

std::shared_ptr<ThreadCounters> CounterList::hold(const std::shared_ptr<ThreadCounters>& existing) {
  for (Entry& entry : entries_) {
    if (entry.counters == existing) {
      ++entry.holds;
      return existing;
    }
  }
  auto counters = std::make_shared<ThreadCounters>();
  counters->peaks = &peaks_;
  entries_.reserve(entries_.size() + 1);
  peaks_.add(counters->bytes);
  entries_.push_back({counters, 1, 0});
  return counters;
}

void CounterList::drop(const ThreadCounters& counters) {
  const auto entry = std::find_if(entries_.begin(), entries_.end(), [&](const Entry& each) {
    return each.counters.get() == &counters;
  });
  if (--entry->holds > 0) return;
  peaks_.remove(counters.bytes);
  add_counts(departed_, counters);
  add_latency(departed_, counters);
  entries_.erase(entry);
}

void CounterList::add_latencies(Latency& sum) const {
  ThreadCounters all;
  add_latency(all, departed_);
  for (const Entry& entry : entries_) add_latency(all, *entry.counters);
  sum.nanoseconds += all.slow_nanoseconds.get();
  sum.worst_nanoseconds = std::max(sum.worst_nanoseconds, all.slowest_nanoseconds.get());
  for (std::size_t i = 0; i < Latency::kBuckets; ++i) sum.buckets[i] += all.slow_buckets[i].get();
}

void CounterList::sample(Stats& stats) {
  peaks_.review();
  ThreadCounters sum;
  add_counts(sum, departed_);
  std::int64_t live = departed_.bytes.live.get();
  // Read twice, as in `Peaks::measure`.
  for (Entry& entry : entries_) entry.live_now = entry.counters->bytes.live.get();
  for (const Entry& entry : entries_) {
    add_counts(sum, *entry.counters);
    live += std::min(entry.live_now, entry.counters->bytes.live.get());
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
