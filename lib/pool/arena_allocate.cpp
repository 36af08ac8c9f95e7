// The allocations that a lane cannot finish alone.
#include <algorithm>

#include "memory/page_sizes.hpp"
#include "pool/miss.hpp"

namespace warmpool {

Request Arena::request_for(Bytes bytes, Bytes alignment) const noexcept {
  if (parts_.settings.check) return {round_up(bytes, kUnit), alignment, bytes};
  return {block_size_for(bytes), alignment};
}

Address Arena::allocate(Lane& lane, const Request& request, Effort effort) {
  if (request.alignment == kUnit && fast_serial() != 0) {
    if (const Address block = lane.allocate(request.size); block != Address::null) return block;
  }
  const std::uint64_t growths = footprint().allocations();
  const Extent block = take(lane, request, effort);
  if (block) lane.hand_out(block);
  // A review is cheap beside a growth, and the peak then has this block too.
  if (footprint().allocations() != growths) footprint().peaks->review();
  if (block.size >= PageSizes::kHugeBlock && backing_->is_on_huge_pages(block)) {
    static_cast<void>(
        uses_.update(block.begin, [](BlockUses& uses) { uses.on_huge_pages = true; }));
  }
  if (lane.stream()->lock()->fence_wanted) fence(*lane.stream());
  return block.begin;
}

Address Arena::allocate_in_capture(Lane& streamless_lane, const Request& request, Effort effort,
                                   const CapturePoint& point) {
  const std::size_t loose_nodes = graphs_.loose_nodes(point);
  // A graph can be launched on any stream at any time, so other memory must be finished.
  auto reused = graphs_.take_temporary(request, point, parts_.fit);
  const Extent block = reused ? reused->block : take(streamless_lane, request, effort);
  if (!block) return Address::null;
  streamless_lane.hand_out(block);
  static_cast<void>(uses_.update(block.begin, [&](BlockUses& uses) {
    if (reused) uses.holds = std::move(reused->holds);
    uses.holds.of(point.capture);
    uses.born_in = point.capture;
    uses.loose_nodes_at_birth = loose_nodes;
  }));
  return block.begin;
}

Extent Arena::take(Lane& lane, const Request& request, Effort effort) {
  if (effort == Effort::rehearsal) return {};
  if (fast_serial() == 0) {
    if (request.size < PageSizes::kHugeBlock) replace_huge_pages(*lane.stream(), effort);
    if (effort >= Effort::full) return_to_limit(Patience::may_wait);
    if (stats().live_bytes + request.size > parts_.footprint.limit()) return {};
  }
  return Miss(*this, lane, request, effort).run();
}

Bytes Arena::available() {
  const Stats now = stats();
  const Bytes in_use = now.live_bytes + now.graph_bytes;
  return std::min(left_of(now.reserved_bytes, in_use) + parts_.footprint.room(),
                  left_of(parts_.footprint.limit(), in_use));
}

}  // namespace warmpool
