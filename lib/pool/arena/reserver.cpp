#include "pool/arena/reserver.hpp"

#include <algorithm>

#include "base/failure.hpp"

namespace warmpool {
namespace {

constexpr std::array<Bytes, kZones> kOneOfEachZone = {kUnit, 32 * kKiB, kLargestSmall, kTract};

Bytes saturated_sum(Bytes bytes, const std::vector<Blocks>& blocks) {
  for (const Blocks& each : blocks) {
    if (each.bytes == 0) continue;
    Bytes all = 0;
    if (each.bytes > kLargestBlock ||
        __builtin_mul_overflow(block_size_for(each.bytes), each.count, &all) ||
        __builtin_add_overflow(bytes, all, &bytes)) {
      return SIZE_MAX;
    }
  }
  return bytes;
}

}  // namespace

// Finished memory that a warm-up keeps from being served twice. It ends up in the shared heap.
class Reserver::Reservation {
 public:
  explicit Reservation(Reserver& reserver)
      : shared_(reserver.tiers_.shared), turn_(reserver.allocator_.warm_up_turn()) {
    turn_.begin();
  }
  Reservation(const Reservation&) = delete;
  Reservation& operator=(const Reservation&) = delete;
  ~Reservation() {
    const auto spans = shared_.lock();
    for (const Extent block : blocks_) spans->put_finished(block);
    turn_.end();
  }

  void add(Extent block) { blocks_.push_back(block); }

 private:
  SharedHeap& shared_;
  WarmUpTurn& turn_;
  std::vector<Extent> blocks_;
};

void Reserver::refuse(Bytes bytes) { fail(Code::out_of_memory, refusals_.explain(bytes)); }

Bytes Reserver::hold(Reservation& reservation, Lane& streamless_lane, Bytes bytes) {
  const Extent block =
      allocator_.take(streamless_lane, tiers_.backing->request_for(bytes, kUnit), Effort::warm_up);
  if (!block) refuse(bytes);
  reservation.add(block);
  if (parts_.fit == Fit::split) parts_.blocks.touch(block);
  return block.size;
}

void Reserver::reserve_free(Lane& streamless_lane, Bytes bytes, const std::vector<Blocks>& blocks) {
  // Whole blocks serve only their own size, which a bare number does not tell.
  const Bytes total = saturated_sum(parts_.fit == Fit::split ? bytes : 0, blocks);
  if (total == 0 || !tiers_.backing->traits.keeps_blocks) return;
  if (total > kLargestBlock || total > tiers_.available()) refuse(total);
  if (parts_.fit == Fit::whole) return hold_together(streamless_lane, blocks);
  const Bytes rounded = round_up(total, kTract);
  prime_small_zones(streamless_lane, rounded);
  hold_together(streamless_lane, {{rounded <= tiers_.available() ? rounded : total}});
}

void Reserver::reserve_as_before(Lane& streamless_lane, const Needs& needs) {
  if (!tiers_.backing->traits.keeps_blocks) return;
  const Footprint& footprint = parts_.footprint;
  const Bytes most = round_down(footprint.limit(), std::max(tiers_.backing->page_size(), kUnit));
  Bytes wanted = std::min(needs.bytes, most);
  if (parts_.fit == Fit::whole) {
    std::vector<Blocks> blocks = needs.blocks;
    // Each size had its peak at its own time, so together they may be more than the run needed.
    for (Blocks& each : blocks) {
      each.count = std::min(each.count, wanted / block_size_for(each.bytes));
      wanted -= each.count * block_size_for(each.bytes);
    }
    return hold_together(streamless_lane, blocks);
  }
  if (footprint.reserved() >= wanted) return raise_warm(wanted);
  const Bytes before = footprint.reserved();
  prime_small_zones(streamless_lane, wanted);
  if (parts_.kind.movable) wanted = with_warm_margin(wanted);
  wanted = std::min(wanted + left_of(footprint.reserved(), before), most);
  // What is free already serves the first requests, and then the pool grows by what is lacking.
  Reservation reservation(*this);
  for (Bytes lacking = 0; (lacking = left_of(wanted, footprint.reserved())) > kLargestSmall;) {
    hold(reservation, streamless_lane, round_down(lacking, kUnit));
  }
  raise_warm(footprint.reserved());
  needed_before_.store(needs.bytes, std::memory_order_relaxed);
  reserved_as_before_.store(footprint.reserved(), std::memory_order_relaxed);
}

// The first small block of each zone would otherwise take a tract of what was reserved.
void Reserver::prime_small_zones(Lane& streamless_lane, Bytes to_reserve) {
  if (tiers_.available() < to_reserve + kZones * std::max(tiers_.backing->page_size(), kTract))
    return;
  std::vector<Blocks> one_of_each(kSmallZones.size());
  for (const Zone zone : kSmallZones) one_of_each[zone].bytes = kOneOfEachZone[zone];
  hold_together(streamless_lane, one_of_each);
  const auto shared = tiers_.shared.lock();
  for (const Zone zone : kSmallZones) {
    streamless_lane.stream()->lock()->surrender(zone, shared->zones[zone]);
    for (const Span& span : shared->zones[zone].spans(kTract)) parts_.blocks.touch(span.extent);
  }
}

void Reserver::hold_together(Lane& streamless_lane, const std::vector<Blocks>& requests) {
  Reservation reservation(*this);
  Bytes total = 0;
  for (const Blocks& each : requests) {
    for (std::size_t i = 0; each.bytes != 0 && i < each.count; ++i) {
      total += hold(reservation, streamless_lane, each.bytes);
    }
  }
  if (total == 0) return;
  Bytes warm = tiers_.sample().live_bytes + total;
  if (parts_.fit == Fit::split) warm += tiers_.shared.lock()->zones.small_bytes();
  raise_warm(std::min(parts_.footprint.reserved(),
                      round_up(warm, std::max(tiers_.backing->page_size(), kUnit))));
}

void Reserver::raise_warm(Bytes bytes) {
  // The background thread never gives this kind of memory back, so all of it counts as warm.
  if (parts_.kind.release_waits) bytes = parts_.footprint.reserved();
  parts_.warm_bytes.store(std::max(bytes, parts_.warm()), std::memory_order_relaxed);
  tiers_.review_budget();
}

void Reserver::prepare(Lane& lane) {
  StreamHeap& stream = *lane.stream();
  {
    const auto spans = stream.lock();
    for (const Zone zone : kAllZones) spans->zones[zone].prepare();
    if (stream.kind == StreamKind::native) spans->lease.skip_probation();
  }
  if (stream.kind != StreamKind::streamless) {
    return parts_.events.reserve((FenceQueue::kMostFences + 1) * tiers_.sample().streams);
  }
  if (parts_.warm() == 0 || parts_.fit == Fit::whole) return;
  for (const Zone zone : kAllZones) rehearse_miss(lane, zone);
}

// All of this lane's memory is finished, so the block that it takes goes back as finished.
void Reserver::rehearse_miss(Lane& streamless_lane, Zone zone) {
  const Request request{kOneOfEachZone[zone]};
  // A small zone would otherwise take a tract of what was reserved.
  if (tiers_.shared.lock()->zones[zone].find(request) == nullptr) return;
  const Extent block = allocator_.take(streamless_lane, request, Effort::no_growth);
  const auto shared = tiers_.shared.lock();
  if (block) {
    parts_.blocks.touch(block);
    shared->put_finished(block);
  }
  streamless_lane.stream()->lock()->surrender(zone, shared->zones[zone]);
}

void Reserver::keep_all_warm() {
  finisher_.wait_for_all_streams();
  raise_warm(parts_.footprint.reserved());
}

void Reserver::end_warm_up() noexcept {
  allocations_at_warm_up_.store(parts_.footprint.allocations(), std::memory_order_relaxed);
}

Needs Reserver::needs() const {
  Bytes bytes = parts_.footprint.peak();
  // A profile that was enough stays as it is. It would otherwise gain the small zones each run.
  if (bytes <= reserved_as_before_.load(std::memory_order_relaxed)) {
    bytes = std::min(bytes, needed_before_.load(std::memory_order_relaxed));
  }
  return {bytes, tiers_.backing->needed_blocks(), parts_.events.count()};
}

}  // namespace warmpool
