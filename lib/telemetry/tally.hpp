#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <vector>

#include "heap/units.hpp"
#include "warmpool/stats.hpp"

namespace warmpool {

struct Latency;

// A figure with one writer, so it needs no locked instruction. Relaxed: it guards no data.
template <typename T>
class Figure {
 public:
  T add(T amount) noexcept {
    const T sum = get() + amount;
    set(sum);
    return sum;
  }
  void set(T value) noexcept { value_.store(value, std::memory_order_relaxed); }
  T exchange(T value) noexcept { return value_.exchange(value, std::memory_order_relaxed); }
  [[nodiscard]] T get() const noexcept { return value_.load(std::memory_order_relaxed); }

 private:
  std::atomic<T> value_ = 0;
};

// What one thread has done in one pool. Only that thread writes it.
struct alignas(128) Tally {
  Figure<std::int64_t> live;  // Negative for a thread that frees what others allocate.
  Figure<std::int64_t> peak;  // Since the last sample, which resets it.
  Figure<std::uint64_t> cache_hits;
  Figure<std::uint64_t> heap_hits;
  Figure<std::uint64_t> misses;
  Figure<std::uint64_t> frees;

  // Of the allocations that took the slow path, as in `Latency`.
  Figure<std::uint64_t> slow_nanoseconds;
  Figure<std::uint64_t> slowest_nanoseconds;
  std::array<Figure<std::uint64_t>, 24> slow_buckets;

  void took(std::uint64_t nanoseconds) noexcept;

  void allocated(Bytes size, Figure<std::uint64_t>& tier) noexcept {
    tier.add(1);
    const std::int64_t now = live.add(static_cast<std::int64_t>(size));
    if (now > peak.get()) peak.set(now);
  }

  void freed(Bytes size) noexcept {
    frees.add(1);
    live.add(-static_cast<std::int64_t>(size));
  }
};

// Makes parts that were read at different moments add up to the reserved bytes. What is left of
// those is cached.
void balance(Stats& stats) noexcept;

// The tallies of a pool's threads. Its owner locks it.
class Tallies {
 public:
  // A tally lasts until each `hold` on it has had its `drop`.
  std::shared_ptr<Tally> hold(const std::shared_ptr<Tally>& existing);
  void drop(const Tally& tally);

  // Fills in the figures that come from tallies. `ceiling` is known to bound the peak.
  void sample(Stats& stats, Bytes ceiling);

  // For a peak that a miss has seen, and that the next sample might not.
  void raise_peak(Bytes peak) noexcept { peak_ = std::max(peak_, static_cast<std::int64_t>(peak)); }

  [[nodiscard]] std::size_t threads() const noexcept { return entries_.size(); }

  void add_latencies(Latency& sum) const;

 private:
  struct Entry {
    std::shared_ptr<Tally> tally;
    int holds = 0;
    std::int64_t live_at_sample = 0;
    std::int64_t live_now = 0;
  };

  std::vector<Entry> entries_;
  Tally departed_;
  std::int64_t live_at_sample_ = 0;
  std::int64_t peak_ = 0;
};

}  // namespace warmpool
