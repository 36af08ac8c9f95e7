#include "pool/heaps/refill.hpp"

#include <algorithm>
#include <optional>

#include "pool/heaps/window_search.hpp"

namespace warmpool {
namespace {

// With less than this free, the small zones keep it rather than spare the pool some growth: they
// would soon need it back.
constexpr Bytes kWorthDissolving = 64 * kMiB;

constexpr Bytes kTakenWhole = 8;
constexpr Bytes kFewBlocks = 16;

std::optional<Span> cut_tracts(SpanHeap& heap, const Request& tracts) {
  const Span* span = heap.find(tracts);
  if (span == nullptr) return std::nullopt;
  return heap.cut(span->extent.begin,
                  {round_up(span->extent.begin, tracts.alignment), tracts.size});
}

// Note [Warm placement]: a cold pool grows its small zones at addresses of their own, and its large
// zone at the frontier. A warm one must place blocks alike, or what a cold run needed would not be
// enough. So large blocks fill a warm-up's span from below, and tracts leave it from the top.
std::optional<Span> cut_top_tracts(SpanHeap& heap, const Request& tracts) {
  const Span* span = heap.ending_at(heap.frontier());
  if (span == nullptr || !fits(Fit::split, span->extent, tracts)) span = heap.find(tracts);
  if (span == nullptr) return std::nullopt;
  const Extent extent = span->extent;
  const Extent top{round_down(extent.end() - tracts.size, tracts.alignment), tracts.size};
  if (extent.end() == heap.frontier()) heap.set_frontier(top.begin);
  return heap.cut(extent.begin, top);
}

void follow_frontier(SpanHeap& heap, Extent adopted) {
  if (adopted.contains(heap.frontier())) heap.set_frontier(adopted.end());
}

}  // namespace

bool dissolve_tracts(ZoneHeaps& zones, BlockMap& blocks) {
  bool dissolved = false;
  for (const Zone zone : kSmallZones) {
    for (const Span& span : zones[zone].spans(kTract)) {
      const Extent tracts = span.extent.inner(kTract);
      if (!tracts) continue;
      blocks.prepare(tracts, kLargeZone);
      zones[kLargeZone].insert(zones[zone].cut(span.extent.begin, tracts));
      dissolved = true;
    }
  }
  return dissolved;
}

Extent Refill::run() {
  const Zone zone = request_.zone();
  {
    const auto spans = stream_.lock();
    // Another thread may have freed on this stream, or drained its cache, since the miss.
    if (const Extent block = spans->take(request_)) return block;
    spans->note_miss();
    spans->zones[zone].keep_epochs_apart(false);  // The stream needs its own spans after all.
  }
  shared_.gather_for(request_, stream_, reach_);
  if (const Extent block = from_shared()) return block;
  return zone == kLargeZone ? run_large() : run_small();
}

Extent Refill::run_large() {
  if (const Extent block = reach_ == Reach::all ? from_any_span() : Extent{}) return block;
  if (const Extent block = from_adjacent_spans()) return block;
  return dissolve() ? from_adjacent_spans() : Extent{};
}

Extent Refill::run_small() {
  // Warm-up's memory ends up in the stream's own large spans.
  const bool own_too = parts_.warm() != 0 || reach_ == Reach::all;
  shared_.gather_for(tracts_for(request_), stream_, reach_);
  if (const Extent block = from_large_zone(own_too)) return block;
  if (dissolve()) {
    if (const Extent block = from_large_zone(true)) return block;
  }
  return reach_ == Reach::all ? from_adjacent_spans() : Extent{};
}

// More than the request is taken, so that misses are rare; others can take the rest back.
Bytes Refill::batch_from(Extent span) const {
  if (request_.zone() != kLargeZone) return kChunk[request_.zone()];
  if (!parts_.kind.movable) return 0;
  const Bytes blocks = span.size / request_.padded();
  // Halving a span of a few blocks would leave two useless ends.
  if (parts_.warm() == 0)
    return blocks <= kTakenWhole ? span.size : round_up(span.size / 2, kTract);
  // Warm-up may have reserved just enough for blocks of this size, so nothing is left between them,
  // and the last few are not taken ahead.
  return blocks > kFewBlocks ? blocks / 2 * request_.padded() : 0;
}

Extent Refill::from_shared() {
  const Zone zone = request_.zone();
  SpanHeap& heap = shared_.zones[zone];
  const Span* span = kChunk[zone] > request_.padded() ? heap.find({kChunk[zone]}) : nullptr;
  if (span == nullptr) span = heap.find(request_);
  if (span == nullptr) return {};
  const Extent extent = span->extent;
  const Bytes batch = batch_from(extent);
  const Extent part{extent.begin, std::min(extent.size, std::max(request_.padded(), batch))};
  const auto spans = stream_.lock();
  spans->adopt(zone, heap.cut(extent.begin, part));
  if (zone == kLargeZone && part != extent) spans->zones[zone].set_frontier(part.end());
  if (places_as_when_cold()) follow_frontier(spans->zones[zone], part);
  return spans->take(request_);
}

// Searches every span, because best fit compares only the first few spans of a bin and may miss one
// that fits.
Extent Refill::from_any_span() {
  const auto spans = stream_.lock();
  for (SpanHeap* heap : {&spans->zones[kLargeZone], &shared_.zones[kLargeZone]}) {
    Extent found;
    heap->visit_from(request_.size, [&](const Span& span) {
      if (fits(Fit::split, span.extent, request_)) found = span.extent;
      return !found;
    });
    if (!found) continue;
    spans->adopt(kLargeZone, heap->cut(found.begin, found));
    return spans->take(request_);
  }
  return {};
}

// No one span is large enough, but the stream's own and the shared ones may lie side by side.
Extent Refill::from_adjacent_spans() {
  const Zone zone = request_.zone();
  const auto spans = stream_.lock();
  if (zone != kLargeZone) {
    for (const Span& span : shared_.zones[zone].spans()) {
      spans->adopt(zone, shared_.zones[zone].cut(span.extent.begin, span.extent));
    }
    return spans->take(request_);
  }
  if (spans->zones[zone].bytes() + shared_.zones[zone].bytes() < request_.size) return {};
  WindowSearch search({&spans->zones[zone], &shared_.zones[zone]}, request_.padded(), kTract);
  if (!search.window().extent) return {};
  for (const Span& span : search.claim().spans) spans->adopt(zone, span);
  if (places_as_when_cold()) follow_frontier(spans->zones[zone], search.window().extent);
  return spans->take(request_);
}

// Memory that cannot move would lose a large span to one small block, and the next large request
// would grow the pool. While there is room, the small block gets new memory instead.
bool Refill::would_spoil_a_slab(const Request& tracts) const {
  if (parts_.kind.movable || reach_ != Reach::sparing || parts_.warm() != 0) return false;
  const Span* span = shared_.zones[kLargeZone].find(tracts);
  return span != nullptr && span->extent.size >= kSmallestHole;
}

Extent Refill::from_large_zone(bool own_too) {
  const Request tracts = tracts_for(request_);
  if (would_spoil_a_slab(tracts)) return {};
  const auto cut = places_as_when_cold() ? cut_top_tracts : cut_tracts;
  std::optional<Span> span = cut(shared_.zones[kLargeZone], tracts);
  if (!span && own_too) span = cut(stream_.lock()->zones[kLargeZone], tracts);
  return span ? from_tracts(*span) : Extent{};
}

Extent Refill::from_tracts(const Span& tracts) {
  const Zone zone = request_.zone();
  parts_.blocks.prepare(tracts.extent, zone);
  if (tracts.latest == Epoch::finished) {
    shared_.zones[zone].insert(tracts);
    return from_shared();
  }
  const auto spans = stream_.lock();
  spans->adopt(zone, tracts);
  return spans->take(request_);
}

bool Refill::dissolve() {
  const bool all = reach_ == Reach::all;
  Bytes free_small = shared_.zones.small_bytes();
  for (const auto& stream : shared_.streams.all()) {
    // A stream keeps a few chunks anyway, so only the rest counts.
    free_small += left_of(stream->lock()->zones.small_bytes(), 4 * kChunk[kMediumZone]);
  }
  if (!all && free_small < kWorthDissolving) return false;
  // A free tract may lie partly in the stream's own heap and partly in the shared one.
  const StreamHeap* spared = all ? nullptr : &stream_;
  for (const Zone zone : kSmallZones) shared_.gather(zone, spared, reach_);
  const bool any_shared = dissolve_tracts(shared_.zones, parts_.blocks);
  const auto spans = stream_.lock();
  const bool any_own = dissolve_tracts(spans->zones, parts_.blocks);
  if (any_own) spans->may_have_finished(kLargeZone);
  return any_shared || any_own;
}

}  // namespace warmpool
