#include "harness/meter.hpp"

#include <algorithm>
#include <bit>
#include <optional>
#include <string>

#include "harness/team.hpp"

namespace warmpool::bench {
namespace {

constexpr std::chrono::microseconds kTick{10};
constexpr double kTailShare = 0.999;

struct Calls {
  Latencies allocations;
  Latencies frees;

  [[nodiscard]] double pair_ns() const { return allocations.mean_ns() + frees.mean_ns(); }
};

Calls run_phase(Team& team, std::vector<Meter>& meters, Clock::duration length, const Step& step) {
  const auto end = Clock::now() + length;
  team.run([&](std::size_t thread) {
    do {
      step(thread, meters[thread]);
    } while (Clock::now() < end);
  });
  Calls calls;
  for (Meter& meter : meters) {
    calls.allocations.merge(meter.allocations);
    calls.frees.merge(meter.frees);
    meter.allocations = meter.frees = {};
  }
  return calls;
}

std::size_t peak_live_bytes(const std::vector<Meter>& meters) {
  std::vector<const LiveLog*> logs;
  logs.reserve(meters.size());
  for (const Meter& meter : meters) logs.push_back(&meter.live);
  return static_cast<std::size_t>(LiveLog::peak(logs));
}

}  // namespace

void Latencies::add(Clock::duration taken) {
  const auto ns = static_cast<std::uint64_t>(std::chrono::nanoseconds(taken).count());
  const auto shift = static_cast<std::size_t>(std::bit_width(ns / (2 * kBucketsPerDoubling)));
  ++buckets_[shift * kBucketsPerDoubling + (ns >> shift)];
  ++count_;
  total_ns_ += ns;
}

void Latencies::merge(const Latencies& other) {
  for (std::size_t i = 0; i < buckets_.size(); ++i) buckets_[i] += other.buckets_[i];
  count_ += other.count_;
  total_ns_ += other.total_ns_;
}

double Latencies::mean_ns() const {
  return count_ == 0 ? 0 : static_cast<double>(total_ns_) / static_cast<double>(count_);
}

double Latencies::quantile_ns(double share) const {
  std::size_t bucket = 0;
  std::uint64_t seen = buckets_[0];
  while (static_cast<double>(seen) < share * static_cast<double>(count_)) {
    seen += buckets_[++bucket];
  }
  const std::size_t shift = std::max<std::size_t>(bucket / kBucketsPerDoubling, 1) - 1;
  return static_cast<double>(((bucket - shift * kBucketsPerDoubling + 1) << shift) - 1);
}

LiveLog::LiveLog(Clock::time_point origin, Clock::duration expected) : origin_(origin) {
  // Written once now, so that its page faults do not fall between the timed calls.
  at_tick_.resize(static_cast<std::size_t>(expected / kTick));
  at_tick_.clear();
}

void LiveLog::add(Clock::time_point now, std::int64_t bytes) {
  at_tick_.resize(static_cast<std::size_t>((now - origin_) / kTick), bytes_);
  bytes_ += bytes;
  peak_ = std::max(peak_, bytes_);
}

std::int64_t LiveLog::peak(const std::vector<const LiveLog*>& logs) {
  if (logs.size() == 1) return logs.front()->peak_;
  std::size_t ticks = 0;
  for (const LiveLog* log : logs) ticks = std::max(ticks, log->at_tick_.size());
  std::vector<std::int64_t> sums(ticks + 1);
  for (const LiveLog* log : logs) {
    for (std::size_t i = 0; i < sums.size(); ++i) {
      sums[i] += i < log->at_tick_.size() ? log->at_tick_[i] : log->bytes_;
    }
  }
  return *std::max_element(sums.begin(), sums.end());
}

Clock::duration first_second(const Trial& trial) {
  return std::min<Clock::duration>(std::chrono::seconds(1), 50 * trial.pass_time);
}

Figures meter_steps(Allocator& allocator, std::size_t threads, Phases phases, const Step& step) {
  std::vector<Meter> meters;
  meters.reserve(threads);
  const auto origin = Clock::now();
  const auto expected = (phases.cold + phases.steady) * 5 / 4;
  while (meters.size() < threads) meters.push_back({LiveLog(origin, expected)});

  Team team(threads);
  const double cold_ns = run_phase(team, meters, phases.cold, step).pair_ns();
  const auto fences = allocator.fences();
  const auto page_moves = allocator.page_moves();
  const Calls steady = run_phase(team, meters, phases.steady, step);

  const auto pairs = static_cast<double>(steady.allocations.count());
  Figures figures{{"ns", steady.pair_ns()},
                  {"cold_ns", cold_ns},
                  {"allocate_p999_ns", steady.allocations.quantile_ns(kTailShare)},
                  {"free_p999_ns", steady.frees.quantile_ns(kTailShare)},
                  {"pairs", pairs}};
  const auto add_rate = [&](const std::string& name, std::optional<std::uint64_t> before,
                            std::optional<std::uint64_t> after) {
    if (before && after) figures[name] = static_cast<double>(*after - *before) / pairs;
  };
  add_rate("fences_a_pair", fences, allocator.fences());
  add_rate("page_moves_a_pair", page_moves, allocator.page_moves());
  add_peaks(figures, allocator, peak_live_bytes(meters));
  return figures;
}

}  // namespace warmpool::bench
