#include "pool/arena/ceilings.hpp"

#include <algorithm>

namespace warmpool {
namespace {

// Threads that churn mixed sizes need nearly twice their live bytes to keep their memory to
// themselves. Between the streams of one thread, memory passes with no other call held up.
constexpr Bytes kAmpleEighthsForThreads = 15;
constexpr Bytes kAmpleEighths = 12;
constexpr Bytes kAmpleMargin = 96 * kMiB;

// Where memory serves nobody until it has finished, much of it is always in flight.
constexpr Bytes kAmpleMarginInFlight = 224 * kMiB;

constexpr Bytes kBoundMargin = 256 * kMiB;

// A page move takes about 70 us. Below the bound, moves add at most 140 ns to the mean allocation
// once the first `kFirstMoves` are spent.
constexpr std::uint64_t kAllocationsPerMove = 512;
constexpr std::uint64_t kFirstMoves = 256;

}  // namespace

Ceilings ceilings_for(const Demand& demand, const CeilingRules& rules) noexcept {
  const Bytes peak = demand.peak_live;
  const auto with_margin = [&](Bytes bytes, Bytes margin) {
    return std::max(bytes, demand.warm) + demand.out_of_reach + margin;
  };
  const Bytes eighths = demand.several_threads ? kAmpleEighthsForThreads : kAmpleEighths;
  const Bytes ample = with_margin(peak / 8 * eighths, kAmpleMargin);
  const Bytes bound = with_margin(2 * peak, kBoundMargin);
  if (rules.reuse_needs_finished)
    return {with_margin(2 * peak, kAmpleMarginInFlight), bound, bound};
  if (rules.compact) return {ample, peak + peak / 50, bound};
  const bool moves_are_rare =
      demand.page_moves < kFirstMoves + demand.allocations / kAllocationsPerMove;
  return {ample, moves_are_rare ? ample : bound, bound};
}

}  // namespace warmpool
