#include "pool/arena/allocator.hpp"

#include <cassert>

#include "memory/page_sizes.hpp"

namespace warmpool {

Address Allocator::allocate(Lane& lane, const Request& request, Effort effort) {
  if (request.is_plain() && tiers_.hits.is_on()) {
    if (const Address block = lane.allocate(request.size); block != Address::null) return block;
  }
  const std::uint64_t growths = parts_.footprint.allocations();
  const Extent block = take(lane, request, effort);
  if (block) lane.hand_out(block);
  // Reviewing the peak costs little beside a growth, and brings this block into it.
  if (parts_.footprint.allocations() != growths) parts_.footprint.peaks->review();
  if (block.size >= PageSizes::kHugeBlock && tiers_.backing->is_on_huge_pages(block)) {
    static_cast<void>(
        tiers_.uses.update(block.begin, [](BlockUses& uses) { uses.on_huge_pages = true; }));
  }
  if (lane.stream()->lock()->fence_wanted) site_.finisher.fence(*lane.stream());
  return block.begin;
}

Address Allocator::allocate_in_capture(Lane& streamless_lane, const Request& request, Effort effort,
                                       const CapturePoint& point) {
  const std::size_t loose_nodes = tiers_.graphs.loose_nodes(point);
  // A graph can be launched on any stream at any time, so other memory must be finished.
  auto reused = tiers_.graphs.take_temporary(request, point, parts_.fit);
  const Extent block = reused ? reused->block : take(streamless_lane, request, effort);
  if (!block) return Address::null;
  streamless_lane.hand_out(block);
  static_cast<void>(tiers_.uses.update(block.begin, [&](BlockUses& uses) {
    if (reused) uses.holds = std::move(reused->holds);
    uses.holds.of(point.capture);
    uses.born_in = point.capture;
    uses.loose_nodes_at_birth = loose_nodes;
  }));
  return block.begin;
}

Extent Allocator::take(Lane& lane, const Request& request, Effort effort) {
  assert(request.size != 0 && request.size % kUnit == 0);
  assert(lane.stream()->kind != StreamKind::foreign);
  if (effort == Effort::rehearsal) return {};
  if (!tiers_.hits.is_on()) {
    if (effort >= Effort::full) {
      if (request.size < PageSizes::kHugeBlock) site_.trimmer.replace_huge_pages(*lane.stream());
      site_.trimmer.return_to_limit(Patience::may_wait);
    }
    if (tiers_.sample().live_bytes + request.size > parts_.footprint.limit()) return {};
  }
  return Miss(site_, lane, request, effort).run();
}

}  // namespace warmpool
