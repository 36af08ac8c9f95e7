#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <vector>

#include "base/units.hpp"
#include "record/peaks.hpp"
#include "warmpool/stats.hpp"

namespace warmpool {

struct Latency;

// What one thread has done in one pool. Only that thread writes it.
struct alignas(128) ThreadCounters {
  ThreadBytes bytes;
  Counter<std::uint64_t> cache_hits;
  Counter<std::uint64_t> heap_hits;
  Counter<std::uint64_t> misses;
  Counter<std::uint64_t> frees;
  Peaks* peaks = nullptr;

  // The times of the allocations that took the slow path, as in `Latency`.
  Counter<std::uint64_t> slow_nanoseconds;
  Counter<std::uint64_t> slowest_nanoseconds;
  std::array<Counter<std::uint64_t>, 24> slow_buckets;

  void took(std::uint64_t nanoseconds) noexcept;

  void allocated(Bytes size, Counter<std::uint64_t>& tier) noexcept {
    tier.add(1);
    const std::int64_t now = bytes.live.add(static_cast<std::int64_t>(size));
    if (now <= bytes.peak.get()) return;
    bytes.peak.set(now);
    if (now - static_cast<std::int64_t>(size) > bytes.allowance.get()) peaks->review_for(bytes);
  }

  void freed(Bytes size) noexcept {
    frees.add(1);
    bytes.live.add(-static_cast<std::int64_t>(size));
  }
};

// Adjusts figures that were read at different moments, so that live, cached, waiting and graph
// bytes add up to the reserved bytes.
void balance(Stats& stats) noexcept;

// Adds the figures of another kind of memory that shares its `Peaks` with those in `sum`.
void add_kind(Stats& sum, const Stats& more) noexcept;

// The counters of a pool's threads. It has no lock, so its owner must serialise the calls.
class CounterList {
 public:
  explicit CounterList(Peaks& peaks) : peaks_(peaks) {}
  CounterList(const CounterList&) = delete;
  CounterList& operator=(const CounterList&) = delete;
  ~CounterList();

  // Returns `existing` if it is in this list, or else new counters. They stay listed until each
  // `hold` has had its `drop`.
  std::shared_ptr<ThreadCounters> hold(const std::shared_ptr<ThreadCounters>& existing);
  void drop(const ThreadCounters& counters);

  // Fills in the figures that come from counters.
  void sample(Stats& stats);

  [[nodiscard]] std::size_t threads() const noexcept { return entries_.size(); }

  void add_latencies(Latency& sum) const;

 private:
  struct Entry {
    std::shared_ptr<ThreadCounters> counters;
    int holds = 0;
    std::int64_t live_now = 0;
  };

  Peaks& peaks_;
  std::vector<Entry> entries_;
  ThreadCounters departed_;
};

}  // namespace warmpool
