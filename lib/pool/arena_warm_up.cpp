// Reserving ahead, and preparing a thread's lanes.
#include <algorithm>

#include "pool/arena.hpp"
#include "pool/ceilings.hpp"

namespace warmpool {
namespace {

constexpr std::array<Bytes, kZones> kOneOfEachZone = {kUnit, 32 * kKiB, kLargestSmall, kRegion};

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
struct Arena::Held {
  explicit Held(Arena& its_arena) : arena(its_arena) {
    ThreadSerial none = ThreadSerial::none;
    while (!arena.warming_up_.compare_exchange_strong(none, this_thread_serial())) {
      none = ThreadSerial::none;
      arena.wait_for_warm_up();
    }
  }
  Held(const Held&) = delete;
  Held& operator=(const Held&) = delete;
  ~Held() {
    const auto spans = arena.shared_->lock();
    for (const Extent block : blocks)
      spans->zones[zone_of(block.size)].insert(Span::finished(block));
    arena.warming_up_ = ThreadSerial::none;
  }

  Arena& arena;
  std::vector<Extent> blocks;
};

bool Arena::wait_for_warm_up() {
  const ThreadSerial holder = warming_up_.load();
  if (holder == ThreadSerial::none || holder == this_thread_serial()) return false;
  for (Backoff backoff; warming_up_.load() == holder;) backoff.pause();
  return true;
}

Bytes Arena::hold(Held& held, Lane& streamless_lane, Bytes bytes) {
  const Extent block = take(streamless_lane, {block_size_for(bytes)}, Effort::warm_up);
  if (!block) refuse(bytes);
  held.blocks.push_back(block);
  if (parts_.fit == Fit::split) blocks().touch(block);
  return block.size;
}

void Arena::reserve_free(Lane& streamless_lane, Bytes bytes, const std::vector<Blocks>& blocks) {
  // Whole blocks serve only their own size, which a bare number does not tell.
  const Bytes total = saturated_sum(parts_.fit == Fit::split ? bytes : 0, blocks);
  if (total == 0 || parts_.settings.check) return;
  if (total > kLargestBlock || total > available()) refuse(total);
  if (parts_.fit == Fit::whole) return hold_together(streamless_lane, blocks);
  const Bytes rounded = round_up(total, kRegion);
  prime_small_zones(streamless_lane, rounded);
  hold_together(streamless_lane, {{rounded <= available() ? rounded : total}});
}

void Arena::reserve_as_before(Lane& streamless_lane, const Needs& needs) {
  if (parts_.settings.check) return;
  const Footprint& footprint = parts_.footprint;
  const Bytes most = round_down(footprint.limit(), std::max(backing_->page_size(), kUnit));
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
  if (!is_pinned()) wanted = with_warm_margin(wanted);
  wanted = std::min(wanted + left_of(footprint.reserved(), before), most);
  // What is free already serves the first requests, and then the pool grows by what is lacking.
  Held held(*this);
  for (Bytes lacking = 0; (lacking = left_of(wanted, footprint.reserved())) > kLargestSmall;) {
    hold(held, streamless_lane, round_down(lacking, kUnit));
  }
  raise_warm(footprint.reserved());
  needed_before_.store(needs.bytes, std::memory_order_relaxed);
  reserved_as_before_.store(footprint.reserved(), std::memory_order_relaxed);
}

// The first small block of each zone would otherwise take a region of what was reserved.
void Arena::prime_small_zones(Lane& streamless_lane, Bytes to_reserve) {
  if (available() < to_reserve + kZones * std::max(backing_->page_size(), kRegion)) return;
  std::vector<Blocks> one_of_each(kSmallZones.size());
  for (const Zone zone : kSmallZones) one_of_each[zone].bytes = kOneOfEachZone[zone];
  hold_together(streamless_lane, one_of_each);
  const auto shared = shared_->lock();
  for (const Zone zone : kSmallZones) {
    streamless_lane.stream()->lock()->surrender(zone, shared->zones[zone]);
    for (const Span& span : shared->zones[zone].spans(kRegion)) blocks().touch(span.extent);
  }
}

void Arena::hold_together(Lane& streamless_lane, const std::vector<Blocks>& requests) {
  Held held(*this);
  Bytes total = 0;
  for (const Blocks& each : requests) {
    for (std::size_t i = 0; each.bytes != 0 && i < each.count; ++i) {
      total += hold(held, streamless_lane, each.bytes);
    }
  }
  if (total == 0) return;
  Bytes warm = stats().live_bytes + total;
  if (parts_.fit == Fit::split) warm += shared_->lock()->zones.small_bytes();
  raise_warm(std::min(parts_.footprint.reserved(),
                      round_up(warm, std::max(backing_->page_size(), kUnit))));
}

void Arena::raise_warm(Bytes bytes) {
  // Pinned memory never goes back by itself, so all of it counts.
  if (is_pinned()) bytes = parts_.footprint.reserved();
  parts_.warm_bytes.store(std::max(bytes, parts_.warm()), std::memory_order_relaxed);
  backing_->review_budget();
}

void Arena::prepare(Lane& lane) {
  StreamHeap& stream = *lane.stream();
  {
    const auto spans = stream.lock();
    for (const Zone zone : kAllZones) spans->zones[zone].prepare();
    if (stream.kind == StreamKind::native) spans->lease.skip_probation();
  }
  if (stream.kind != StreamKind::streamless) {
    return reserve_events((FenceQueue::kMostFences + 1) * stats().streams);
  }
  if (parts_.warm() == 0 || parts_.fit == Fit::whole) return;
  for (const Zone zone : kAllZones) rehearse_miss(lane, zone);
}

// All of this heap is finished, so what it takes can go back as that.
void Arena::rehearse_miss(Lane& streamless_lane, Zone zone) {
  const Request request{kOneOfEachZone[zone]};
  // A small zone would otherwise take a region of what was reserved.
  if (shared_->lock()->zones[zone].find(request) == nullptr) return;
  const Extent block = take(streamless_lane, request, Effort::no_growth);
  const auto shared = shared_->lock();
  if (block) {
    blocks().touch(block);
    shared->zones[zone].insert(Span::finished(block));
  }
  streamless_lane.stream()->lock()->surrender(zone, shared->zones[zone]);
}

void Arena::keep_all_warm() {
  wait_for_all_streams();
  raise_warm(parts_.footprint.reserved());
}

void Arena::end_warm_up() noexcept {
  allocations_at_warm_up_.store(parts_.footprint.allocations(), std::memory_order_relaxed);
}

Needs Arena::needs() {
  Bytes bytes = parts_.footprint.peak();
  // A profile that was enough stays as it is. It would otherwise gain the small zones each run.
  if (bytes <= reserved_as_before_.load(std::memory_order_relaxed)) {
    bytes = std::min(bytes, needed_before_.load(std::memory_order_relaxed));
  }
  return {bytes, backing_->needed_blocks(), parts_.events.count()};
}

}  // namespace warmpool
