#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <vector>

#include "heap/units.hpp"
#include "telemetry/peaks.hpp"
#include "warmpool/stats.hpp"

namespace warmpool {

struct Latency;

// What one thread has done in one pool. Only that thread writes it.
struct alignas(128) Tally {
  ThreadBytes bytes;
  Figure<std::uint64_t> cache_hits;
  Figure<std::uint64_t> heap_hits;
  Figure<std::uint64_t> misses;
  Figure<std::uint64_t> frees;
  Peaks* peaks = nullptr;

  // Of the allocations that took the slow path, as in `Latency`.
  Figure<std::uint64_t> slow_nanoseconds;
  Figure<std::uint64_t> slowest_nanoseconds;
  std::array<Figure<std::uint64_t>, 24> slow_buckets;

  void took(std::uint64_t nanoseconds) noexcept;

  void allocated(Bytes size, Figure<std::uint64_t>& tier) noexcept {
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

// Makes parts that were read at different moments add up to the reserved bytes. What is left of
// those is cached.
void balance(Stats& stats) noexcept;

// Adds the figures of another kind of memory that shares its `Peaks` with those in `sum`.
void add_kind(Stats& sum, const Stats& more) noexcept;

// The tallies of a pool's threads. Its owner locks it.
class Tallies {
 public:
  explicit Tallies(Peaks& peaks) : peaks_(peaks) {}
  Tallies(const Tallies&) = delete;
  Tallies& operator=(const Tallies&) = delete;
  ~Tallies();

  // A tally lasts until each `hold` on it has had its `drop`.
  std::shared_ptr<Tally> hold(const std::shared_ptr<Tally>& existing);
  void drop(const Tally& tally);

  // Fills in the figures that come from tallies.
  void sample(Stats& stats);

  [[nodiscard]] std::size_t threads() const noexcept { return entries_.size(); }

  void add_latencies(Latency& sum) const;

 private:
  struct Entry {
    std::shared_ptr<Tally> tally;
    int holds = 0;
    std::int64_t live_now = 0;
  };

  Peaks& peaks_;
  std::vector<Entry> entries_;
  Tally departed_;
};

}  // namespace warmpool
