#include "pool/stream_heap.hpp"

namespace warmpool {

StreamSpans::StreamSpans(ArenaParts& parts, StreamKind kind)
    : lease(parts.budget), kind_(kind), parts_(parts), fences(parts.events), zones(parts.fit) {
  if (kind == StreamKind::finished) {
    zones.open.epoch = Epoch::finished;
  } else if (kind == StreamKind::orphans || parts.memory.is_pinned()) {
    // Nothing is allocated from these, so merging gains nothing.
    for (const Zone zone : kAllZones) zones[zone].keep_epochs_apart(true);
  }
}

bool StreamSpans::lend(Bytes bytes) noexcept {
  if (kind_ == StreamKind::finished) return true;
  if (bytes > left_of(lease.granted(), zones.open.bytes)) return false;
  lease.lend(bytes);
  return true;
}

bool StreamSpans::fence(const StreamRef& stream) {
  if (unfenced_bytes() == 0 && !fence_wanted) return false;
  const WaitGate::Pass pass(parts_.events.gate());
  // For another context's stream the caller holds a pass already.
  if ((!pass && kind_ != StreamKind::foreign) || !fences.record(stream, zones.open.epoch)) {
    parts_.wait_would_help.store(true, std::memory_order_relaxed);
    return false;
  }
  const Bytes fenced = zones.open.bytes;
  close_epoch();
  return kind_ == StreamKind::native &&
         lease.renew({fenced, zones.bytes(), parts_.footprint.reserved(),
                      parts_.most_for_hand_off(), allocating_.count(), freeing_.count(),
                      parts_.settings.compact});
}

Epoch StreamSpans::close_epoch() noexcept {
  const Epoch closed = zones.open.epoch;
  zones.open = {next(closed), 0};
  fence_wanted = false;
  return closed;
}

void StreamSpans::poll() {
  if (fences.empty()) return;
  const WaitGate::Pass pass(parts_.events.gate());
  if (pass) {
    fences.poll();
  } else {
    parts_.wait_would_help.store(true, std::memory_order_relaxed);
  }
}

Bytes StreamSpans::waiting_bytes() const noexcept {
  if (next(fences.finished()) >= zones.open.epoch) return unfenced_bytes();
  Bytes waiting = zones.bytes();
  for (const Zone zone : kAllZones) waiting -= zones[zone].bytes_finished_by(fences.finished());
  return waiting;
}

bool StreamSpans::will_soon_need(Zone zone) noexcept {
  const Bytes bytes = zones[zone].bytes();
  if (lanes == 0) return false;
  if (bytes <= kChunk[zone] && (lease.is_earned() || kind_ == StreamKind::finished)) return true;
  return bytes <= 2 * std::max(lease.earned(), source_lease) && allocating_.is_recent();
}

void StreamSpans::recycle(Zone zone, StreamHeap& own) {
  if (zones[zone].bytes() == 0) return;
  allocating_.note();
  poll();
  const auto into = own.lock();
  into->source_lease = lease.earned();
  surrender(zone, into->zones[zone]);
}

bool StreamSpans::surrender(Zone zone, SpanHeap& into) {
  if (kind_ != StreamKind::finished && surrendered_at_[zone] == fences.finished()) return false;
  bool lags = false;
  SpanHeap& heap = zones[zone];
  const Bytes before = heap.bytes();
  const auto hand_over = [&](const Span& span, Extent part) {
    if (part) into.insert(Span::finished(heap.cut(span.extent.begin, part).extent));
  };
  for (const Span& span : heap.spans()) {
    if (is_finished(span.latest)) {
      hand_over(span, span.extent);
    } else if (is_finished(span.earlier)) {
      hand_over(span, Extent::between(span.recent.end(), span.extent.end()));
      hand_over(span, Extent::between(span.extent.begin, span.recent.begin));
    } else {
      lags |= span.earlier != span.latest && span.recent != span.extent;
    }
  }
  lease.surrendered(before - heap.bytes());
  surrendered_at_[zone] = fences.finished();
  return lags;
}

void StreamHeap::poll_unlocked(Events& events) {
  std::array<FenceQueue::Fence, FenceQueue::kMostFences> fences;
  auto* fence = std::ranges::copy(lock()->fences.unfinished(), fences.data()).out;
  while (fence != fences.data()) {
    --fence;
    if (const WaitGate::Pass pass(events.gate()); !pass || !events.has_finished(fence->event))
      continue;
    return lock()->fences.finish_through(fence->epoch);
  }
}

}  // namespace warmpool
