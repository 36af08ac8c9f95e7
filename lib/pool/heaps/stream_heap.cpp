#include "pool/heaps/stream_heap.hpp"

#include <cassert>
#include <utility>

namespace warmpool {
namespace {

// These limits bound the work of a miss on one stream's heap, except with `Reach::all`.
constexpr std::size_t kMostSpansTaken = 64;
constexpr std::size_t kMostSpansSeen = 4096;

// A stream's free memory swings with what it has live, and seldom exceeds this many times that.
constexpr Bytes kFreePerLive = 4;

}  // namespace

StreamSpans::StreamSpans(ArenaParts& parts, StreamKind kind)
    : lease(parts.budget), kind_(kind), parts_(parts), fences(parts.events), zones(parts.fit) {
  if (kind == StreamKind::streamless) {
    zones.open.epoch = Epoch::finished;
  } else if (kind == StreamKind::orphans || parts.kind.reuse_needs_finished) {
    // Nothing is allocated from such a heap, so merging gains nothing.
    for (const Zone zone : kAllZones) zones[zone].keep_epochs_apart(true);
  }
}

bool StreamSpans::lend(Bytes bytes) noexcept {
  if (kind_ == StreamKind::streamless) return true;
  if (bytes > left_of(lease.granted(), zones.open.bytes)) return false;
  lease.lend(bytes);
  return true;
}

void StreamSpans::put_unnamed(Extent block) {
  put(block);
  unnamed_.in_heap = true;
  parts_.wait_would_help.store(true, std::memory_order_relaxed);
}

Epoch StreamSpans::hold_up_unnamed(Bytes size) noexcept {
  fence_wanted = true;
  unnamed_.held_up += size;
  parts_.wait_would_help.store(true, std::memory_order_relaxed);
  return zones.open.epoch;
}

void StreamSpans::fence(const StreamRef& stream) {
  if (unfenced_bytes() == 0 && !fence_wanted) return;
  const WaitGate::Pass pass(parts_.events.gate());
  // For another context's stream the caller holds a pass already.
  if (!pass && kind_ != StreamKind::foreign) return put_off_fence();
  if (!fences.record(stream, zones.open.epoch)) {
    parts_.wait_would_help.store(true, std::memory_order_relaxed);
    return;
  }
  const Bytes fenced = zones.open.bytes;
  close_epoch();
  put_off_ = 0;
  if (kind_ == StreamKind::native) lease.renew(fenced, zones.bytes(), frees_);
}

// See Note [Waits as fences]. There may be no further wait, so the next call still tries an event.
void StreamSpans::put_off_fence() noexcept {
  parts_.wait_would_help.store(true, std::memory_order_relaxed);
  put_off_ = unfenced_bytes();
  const Unnamed unnamed = unnamed_;
  fences.leave_to_next_wait(close_epoch());
  fence_wanted = true;
  unnamed_ = unnamed;
}

Bytes StreamSpans::unfenced_bytes() const noexcept {
  if (kind_ == StreamKind::streamless) return 0;
  const bool any_put_off = next(fences.fenced()) < zones.open.epoch;
  return std::min(zones.open.bytes + (any_put_off ? put_off_ : 0), zones.bytes());
}

std::optional<Bytes> StreamSpans::put_off_bytes() const noexcept {
  if (fences.expected() == fences.fenced()) return std::nullopt;
  return std::min(put_off_, zones.bytes());
}

Epoch StreamSpans::close_epoch() noexcept {
  assert(kind_ != StreamKind::streamless);
  const Epoch closed = zones.open.epoch;
  zones.open = {next(closed), 0};
  fence_wanted = false;
  unnamed_ = {};
  return closed;
}

void StreamSpans::poll() {
  fences.learn_from_waits();
  if (fences.empty()) return;
  const WaitGate::Pass pass(parts_.events.gate());
  if (pass) return fences.poll();
  parts_.wait_would_help.store(true, std::memory_order_relaxed);
  if (kind_ != StreamKind::foreign) fences.leave_to_next_wait(fences.fenced());
}

Bytes StreamSpans::waiting_bytes() const noexcept {
  if (next(fences.finished()) >= zones.open.epoch) return unfenced_bytes();
  Bytes waiting = zones.bytes();
  for (const Zone zone : kAllZones) waiting -= zones[zone].bytes_finished_by(fences.finished());
  return waiting;
}

bool StreamSpans::will_reuse(Zone zone, Reach reach) noexcept {
  if (lanes == 0 || reach >= Reach::usual) return false;
  const Bytes bytes = zones[zone].bytes();
  Bytes needed = kFreePerLive * taken_;
  if (reach == Reach::sparing) {
    const bool is_settled = lease.earned() != 0 || kind_ == StreamKind::streamless;
    if (bytes <= kChunk[zone] && is_settled) return true;
    needed = std::max(needed, 2 * std::max(lease.earned(), recycled_lease_));
  }
  // Memory passes cheaply between the streams of one thread, since no other call is held up.
  if (missed_by_ == ThreadSerial::none || missed_by_ == this_thread_serial()) return false;
  return bytes <= needed && is_active();
}

// The pool's growth stands in for time, so an idle stream keeps its memory only while the pool
// grows by a bounded amount.
bool StreamSpans::is_active() noexcept {
  const Bytes reserved = parts_.footprint.reserved();
  const std::uint64_t calls = frees_ + taken_;
  if (std::exchange(calls_seen_, calls) != calls) reserved_when_seen_ = reserved;
  return left_of(reserved, reserved_when_seen_) <= 32 * kMiB + reserved / 16;
}

void StreamSpans::recycle(Zone zone, StreamHeap& own) {
  if (zones[zone].bytes() == 0) return;
  note_miss();
  poll();
  const auto into = own.lock();
  into->recycled_lease_ = lease.earned();
  const Bytes before = zones[zone].bytes();
  hand_over_finished(zone, into->zones[zone], Reach::usual);
  into->taken_ = left_of(into->taken_, before - zones[zone].bytes());
}

bool StreamSpans::surrender(Zone zone, SpanHeap& into, Reach reach) {
  const Bytes before = zones[zone].bytes();
  const bool lags = hand_over_finished(zone, into, reach);
  lease.surrendered(before - zones[zone].bytes());
  return lags;
}

void StreamSpans::hand_over_one(const Request& request, SpanHeap& into) {
  SpanHeap& heap = zones[request.zone()];
  Address begin = Address::null;
  Extent found;
  std::size_t compared = 0;
  heap.visit_from(request.size, [&](const Span& span) {
    begin = span.extent.begin;
    for (const Extent part : span.finished_by(fences.finished())) {
      if (fits(parts_.fit, part, request)) found = part;
    }
    return !found && ++compared < Bins::kMostCompared;
  });
  if (!found) return;
  into.insert(Span::finished(heap.cut(begin, found).extent));
  lease.surrendered(found.size);
}

bool StreamSpans::hand_over_finished(Zone zone, SpanHeap& into, Reach reach) {
  const bool all = reach == Reach::all;
  const Epoch finished = fences.finished();
  if (!all && kind_ != StreamKind::streamless && surrendered_at_[zone] == finished) return false;
  SpanHeap& heap = zones[zone];
  std::vector<std::pair<Address, Extent>> chosen;
  std::size_t seen = 0;
  bool lags = false;
  heap.visit_largest([&](const Span& span) {
    const auto parts = span.finished_by(finished);
    for (const Extent part : parts) {
      if (part) chosen.emplace_back(span.extent.begin, part);
    }
    lags |= span.earlier > finished && span.earlier != span.latest && span.recent != span.extent;
    return all || (chosen.size() < kMostSpansTaken && ++seen < kMostSpansSeen);
  });
  for (const auto& [span, part] : chosen) into.insert(Span::finished(heap.cut(span, part).extent));
  if (all || chosen.size() < kMostSpansTaken) surrendered_at_[zone] = finished;
  return lags;
}

void StreamHeap::poll_unlocked(Events& events) {
  lock()->fences.learn_from_waits();
  std::array<FenceQueue::Fence, FenceQueue::kMostFences> fences;
  auto* fence = std::ranges::copy(lock()->fences.unfinished(), fences.data()).out;
  while (fence != fences.data()) {
    --fence;
    if (const WaitGate::Pass pass(events.gate()); !pass || !events.has_finished(fence->event))
      continue;
    return lock()->fences.finish_if_queued(*fence);
  }
}

}  // namespace warmpool
