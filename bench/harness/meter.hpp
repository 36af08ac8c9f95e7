// Times an allocator's calls one by one, for cells that do other work between them.
#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

#include "harness/allocator.hpp"
#include "harness/cell.hpp"

namespace warmpool::bench {

using Clock = std::chrono::steady_clock;

/// The durations of calls, in buckets that are at most 3% wide.
class Latencies {
 public:
  void add(Clock::duration taken);
  void merge(const Latencies& other);

  [[nodiscard]] std::uint64_t count() const { return count_; }
  [[nodiscard]] double mean_ns() const;
  /// The upper edge of the bucket by which `share` of the calls had returned.
  [[nodiscard]] double quantile_ns(double share) const;

 private:
  static constexpr std::size_t kBucketsPerDoubling = 32;

  std::array<std::uint64_t, 60 * kBucketsPerDoubling> buckets_{};
  std::uint64_t count_ = 0;
  std::uint64_t total_ns_ = 0;
};

/// The bytes that one thread has allocated less those that it has freed, at each tick of a clock
/// that all threads share. A shared counter would slow the threads, and a log of every call would
/// take gigabytes.
class LiveLog {
 public:
  LiveLog(Clock::time_point origin, Clock::duration expected);

  void add(Clock::time_point now, std::int64_t bytes);

  /// Exact for one log. For several it is the largest sum at a tick, which is never too high.
  static std::int64_t peak(const std::vector<const LiveLog*>& logs);

 private:
  Clock::time_point origin_;
  std::vector<std::int64_t> at_tick_;
  std::int64_t bytes_ = 0;
  std::int64_t peak_ = 0;
};

/// One thread's record. Each time includes one reading of the clock.
struct alignas(128) Meter {
  void* allocate(Lane& lane, std::size_t bytes) {
    const auto start = Clock::now();
    void* block = lane.allocate(bytes);
    const auto end = Clock::now();
    allocations.add(end - start);
    live.add(end, static_cast<std::int64_t>(bytes));
    return block;
  }

  /// `call` frees a block of `bytes`, in any of a lane's ways.
  template <typename Call>
  void time_free(std::size_t bytes, const Call& call) {
    const auto start = Clock::now();
    call();
    frees.add(Clock::now() - start);
    live.add(start, -static_cast<std::int64_t>(bytes));
  }

  void deallocate(Lane& lane, void* block, std::size_t bytes) {
    time_free(bytes, [&] { lane.deallocate(block, bytes); });
  }

  LiveLog live;
  Latencies allocations{};
  Latencies frees{};
};

/// How long a workload runs on a fresh allocator, and then how long it goes on.
struct Phases {
  Clock::duration cold;
  Clock::duration steady;
};

/// A second, unless the trial's passes are shorter than usual.
Clock::duration first_second(const Trial& trial);

using Step = std::function<void(std::size_t thread, Meter& meter)>;

/// Repeats `step` on each thread until each phase is over, and at least once in each. "cold_ns" is
/// of the first phase, the peaks are of both, and the other figures are of the second.
Figures meter_steps(Allocator& allocator, std::size_t threads, Phases phases, const Step& step);

}  // namespace warmpool::bench
