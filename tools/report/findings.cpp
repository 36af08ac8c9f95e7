#include "report/findings.hpp"

#include <algorithm>
#include <numeric>
#include <unordered_map>

#include "heap/size_class.hpp"
#include "memory/page_sizes.hpp"
#include "pool/arena/ceilings.hpp"
#include "report/trials.hpp"

namespace warmpool::report {
namespace {

constexpr int kMostAttempts = 6;
constexpr std::uint32_t kMostEventsToRepeat = 250'000;
constexpr unsigned kMostPasses = 16;
// When there is no time to replay, the report assumes that whole blocks waste a seventh of the
// demand, and that its estimate may be a fiftieth too low. The pool has no such rules.
constexpr Bytes kWholeWasteDivisor = 7;
constexpr Bytes kEstimateErrorDivisor = 50;

Bytes rounded(Bytes bytes) {
  return bytes == 0 || bytes > kLargestBlock ? bytes : block_size_for(bytes);
}

// Returns the most bytes that were live at once, as the pool rounds them. No limit can be lower.
Bytes find_demand(const PoolRun& run, Findings& found) {
  Bytes live = 0;
  Bytes live_rounded = 0;
  Bytes most = 0;
  for (std::uint32_t position = 0; position < run.size(); ++position) {
    const RecordedEvent& event = run[position];
    Bytes wanted = 0;
    if (event.op == Op::allocate) {
      found.went_on = true;
      live += event.bytes;
      live_rounded += rounded(event.bytes);
    } else if (event.op == Op::free) {
      live -= event.bytes;
      live_rounded -= rounded(event.bytes);
    } else if (event.op == Op::failure) {
      const bool fits = run.could_fit(live, event.bytes);
      found.beyond_device = fits ? 0 : live + std::min(event.bytes, SIZE_MAX - live);
      found.went_on = false;
      found.covers_a_failure |= fits;
      wanted = fits ? event.bytes : 0;
    }
    most = std::max(most, live_rounded + rounded(wanted));
  }
  return most;
}

// A page with a live byte cannot move, so the most such pages are about what a limit must hold.
Bytes most_in_held_pages(const PoolRun& run, Bytes page) {
  std::unordered_map<std::uint64_t, std::uint32_t> blocks_in_page;
  Bytes pages = 0;
  Bytes most = 0;
  for (std::uint32_t position = 0; position < run.size(); ++position) {
    const RecordedEvent& event = run[position];
    if (event.bytes == 0 || (event.op != Op::allocate && event.op != Op::free)) continue;
    if (event.address == 0) continue;
    const std::uint64_t first = event.address / page;
    const std::uint64_t last = (event.address + event.bytes - 1) / page;
    const bool adds = event.op == Op::allocate;
    const auto changes = [&](std::uint64_t edge) -> Bytes {
      std::uint32_t& blocks = blocks_in_page[edge];
      return (adds ? blocks++ : --blocks) == 0 ? 1 : 0;
    };
    const Bytes change = changes(first) + (last > first ? last - first - 1 + changes(last) : 0);
    pages = adds ? pages + change : pages - change;
    most = std::max(most, pages);
  }
  return most * page;
}

// The margin lets the limit still fit when threads or timing place blocks a little differently.
Bytes with_margin(Bytes bytes, const PoolRun& run) {
  const Bytes threads = std::min<Bytes>(run.recording().threads, 64);
  return round_up(bytes + bytes / (threads > 1 ? 64 : 256) + threads * kTract, 4 * kTract);
}

// A trace is often part of a longer run, whose later rounds find the pool less tidy.
unsigned least_passes(const PoolRun& run) { return run.size() <= kMostEventsToRepeat ? 2 : 1; }

// A trial that had to raise its limit ends with a better guess, which must then hold from the
// start.
Finding smallest_limit(const PoolRun& run, Trials& trials, Backing backing, Bytes demand) {
  const unsigned passes = least_passes(run);
  Bytes limit = with_margin(demand, run);
  for (int attempt = 0; attempt < kMostAttempts; ++attempt) {
    const auto result =
        trials.run("trying a limit", {.backing = backing, .limit = limit, .passes = passes});
    if (!result) break;
    if (result->limit == limit) return {limit, true};
    limit = with_margin(result->limit, run);
  }
  return {limit, false};
}

// Makes more passes if there is time, since a limit that fits two can fail in the third.
void confirm_limit(const PoolRun& run, Trials& trials, Backing backing, Findings& found) {
  const unsigned passes = found.limit_passes = least_passes(run);
  if (run.size() > kMostEventsToRepeat) return;
  for (int attempt = 0; attempt < kMostAttempts; ++attempt) {
    const auto result = trials.run("checking the limit", {.backing = backing,
                                                          .limit = found.limit.bytes,
                                                          .passes = passes,
                                                          .spare_passes = kMostPasses - passes});
    if (!result) return;
    found.limit.replayed = result->limit == found.limit.bytes;
    if (found.limit.replayed) {
      found.limit_passes = result->passes;
      return;
    }
    found.limit.bytes = with_margin(result->limit, run);
  }
}

// A warm pool places blocks differently, so what a cold one reserved may not be enough. The search
// raises the size in doubling steps until it is enough, and then bisects the last step.
Finding enough_warm_up(Trials& trials, Bytes cold) {
  Bytes bytes = with_warm_margin(cold);
  Bytes too_little = bytes;
  std::optional<Bytes> enough;
  Bytes step = bytes / 64;
  for (int attempt = 0; attempt < 2 * kMostAttempts; ++attempt, step *= 2) {
    const auto result = trials.run("trying a warm-up", {.warm_up = bytes});
    if (!result) break;
    if (result->stats.driver_allocations_since_warm_up == 0) {
      enough = bytes;
    } else {
      too_little = bytes;
    }
    if (enough && *enough - too_little <= *enough / 32 + 2 * kTract) break;
    const Bytes higher = std::max(bytes + step, result->stats.peak_reserved_bytes);
    bytes = round_up(enough ? std::midpoint(too_little, *enough) : higher, kTract);
  }
  return {enough.value_or(bytes), enough.has_value()};
}

}  // namespace

Bytes compact_target(Bytes peak_live) {
  return ceilings_for({.peak_live = peak_live}, {.compact = true}).unmoved;
}

Findings examine(const PoolRun& run, Bytes peak_reserved, Simulator& simulator, double& seconds) {
  Findings found;
  const Bytes demand = std::min(find_demand(run, found), SIZE_MAX / 4);
  const Bytes failed = left_of(run.most_asked(), run.peak_live());
  const Bytes sufficed = round_up(std::min(peak_reserved, SIZE_MAX / 4) + failed, kTract);
  found.limit = found.warm_up = found.plain = found.compact = {std::max(sufficed, demand), false};
  if (!is_replayed(run) || demand == 0) return found;

  const Backing backing = run.pool().backing == "whole" ? Backing::whole : Backing::mapped;
  Trials trials(run, simulator, seconds);
  found.limit = smallest_limit(run, trials, backing, demand);
  if (!found.limit.replayed) {
    const Bytes page = PageSizes::choose(demand, kTract, std::nullopt, false).middle;
    const Bytes held = backing == Backing::whole
                           ? std::min(sufficed, demand + demand / kWholeWasteDivisor)
                           : most_in_held_pages(run, page) + failed;
    found.limit.bytes =
        std::max(found.limit.bytes,
                 with_margin(std::min(held + held / kEstimateErrorDivisor, sufficed), run));
  }

  if (const auto plain = trials.run("trying no limit", {.backing = backing})) {
    found.plain = {plain->stats.peak_reserved_bytes, true};
  }
  found.compact.bytes = std::min(found.plain.bytes, compact_target(demand));
  if (const auto compact = trials.run("trying compact", {.compact = true})) {
    found.compact = {compact->stats.peak_reserved_bytes, true};
  }
  found.warm_up =
      backing == Backing::whole ? found.plain : enough_warm_up(trials, found.plain.bytes);
  if (found.limit.replayed) confirm_limit(run, trials, backing, found);
  return found;
}

}  // namespace warmpool::report
