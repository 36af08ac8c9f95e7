#include "pool/arena/tiers.hpp"

#include <algorithm>
#include <stdexcept>

namespace warmpool {
namespace {

// Memory that must finish before its reuse may wait for a fence only up to this share of a limit or
// of a warm pool.
constexpr Bytes kUnfencedShare = 4;

}  // namespace

void Tiers::collect_from_graphs() {
  if (inheritance) inheritance->collect();
  std::vector<GraphMemory::Released> released = graphs.collect();
  if (released.empty()) return;
  const auto spans = shared.lock();
  for (GraphMemory::Released& memory : released) {
    if (memory.points.empty()) {
      spans->zones[memory.zone].insert(Span::finished(memory.extent));
    } else {
      spans->pending.add(memory.extent, std::move(memory.points));
    }
  }
}

Stats Tiers::sample() {
  Stats stats;
  if (!process::cuda_is_gone()) collect_from_graphs();
  {
    const auto spans = shared.lock();
    spans->streams.sample(stats);
    stats.waiting_bytes += spans->pending.bytes();
  }
  graphs.sample(stats);
  stats.reserved_bytes = parts.footprint.reserved();
  stats.peak_reserved_bytes = parts.footprint.peaks->reserved();
  balance(stats);
  return stats;
}

Bytes Tiers::available() {
  const Stats now = sample();
  const Bytes in_use = now.live_bytes + now.graph_bytes;
  return std::min(left_of(now.reserved_bytes, in_use) + parts.footprint.room(),
                  left_of(parts.footprint.limit(), in_use));
}

void Tiers::review_budget() {
  if (!parts.kind.reuse_needs_finished) return;
  const Footprint& footprint = parts.footprint;
  const bool warm_is_enough = parts.warm() != 0 && parts.warm() >= footprint.reserved();
  const Bytes bound = warm_is_enough ? footprint.reserved() : footprint.limit();
  const Bytes total = std::min(parts.most_unfenced, bound / kUnfencedShare);
  if (total == parts.budget.most()) return;
  const auto spans = shared.lock();
  parts.budget.set_most(total);
  spans->streams.share_out_budget();
}

// Recalling the leases is costly, so it is put off until the room has fallen to half of the budget.
void Tiers::keep_leases_within_room() {
  const Bytes room = parts.room_for_leases();
  if (room < parts.budget.total() / 2) shared.lock()->streams.recall_leases(room);
}

void Tiers::verify() {
  std::vector<Extent> extents = parts.blocks.live_blocks();
  const std::size_t live_blocks = extents.size();
  graphs.list(extents);
  {
    const auto spans = shared.lock();
    spans->streams.drain_caches();
    spans->zones.verify(extents);
    spans->pending.list(extents);
    for (const auto& stream : spans->streams.all()) stream->lock()->zones.verify(extents);
  }
  std::sort(extents.begin(), extents.end(), [](Extent a, Extent b) { return a.begin < b.begin; });
  Bytes total = 0;
  Address end = Address::null;
  for (const Extent extent : extents) {
    if (extent.begin < end) throw std::logic_error("two blocks or spans overlap");
    end = extent.end();
    total += extent.size;
  }
  // A whole block's allocation may be padded for alignment.
  const Bytes reserved = parts.footprint.reserved();
  if (parts.fit == Fit::split ? total != reserved : total > reserved) {
    throw std::logic_error("live and free bytes do not add up to the reserved bytes");
  }
  if (sample().live_blocks != live_blocks) throw std::logic_error("the live blocks are miscounted");
}

}  // namespace warmpool
