#include "pool/heaps/shared_heap.hpp"

#include <algorithm>

namespace warmpool {

void SharedSpans::gather_for(const Request& request, const StreamHeap& asker, Reach reach) {
  pending.collect(zones);
  const Zone zone = request.zone();
  const auto& all = streams.all();
  for (std::size_t left = all.size(); left > 0 && zones[zone].find(request) == nullptr; --left) {
    StreamHeap& victim = *all[next_victim_++ % all.size()];
    if (&victim == &asker) continue;
    const auto spans = victim.lock();
    if (spans->zones[zone].bytes() == 0) continue;
    const bool busy = spans->will_reuse(zone, reach);
    if (busy && (reach == Reach::sparing || spans->zones[zone].find(request) == nullptr)) continue;
    spans->poll();
    if (busy) {
      spans->hand_over_one(request, zones[zone]);
    } else if (spans->surrender(zone, zones[zone], reach)) {
      spans->zones[zone].keep_epochs_apart(true);
    }
  }
}

void SharedSpans::gather(Zone zone, const StreamHeap* except, Reach reach) {
  pending.collect(zones);
  for (const auto& stream : streams.all()) {
    if (stream.get() == except) continue;
    const auto spans = stream->lock();
    if (spans->zones[zone].bytes() == 0) continue;
    if (spans->will_reuse(zone, reach)) continue;
    spans->poll();
    spans->surrender(zone, zones[zone], reach);
  }
}

void SharedSpans::gather_all(const StreamHeap* except) {
  pending.collect(zones);
  for (const auto& stream : streams.all()) {
    if (stream.get() == except) continue;
    const auto spans = stream->lock();
    spans->poll();
    for (const Zone zone : kAllZones) spans->surrender(zone, zones[zone], Reach::all);
  }
}

bool SharedSpans::has_unfinished() {
  const auto& all = streams.all();
  return !pending.empty() || std::any_of(all.begin(), all.end(), [](const auto& stream) {
    return stream->lock()->is_busy();
  });
}

InFlight SharedSpans::in_flight(const StreamHeap* except, Bytes least) {
  InFlight flight(pending.bytes());
  for (const auto& stream : streams.all()) {
    const bool counts = stream.get() != except;
    const auto spans = stream->lock();
    if (!spans->fences.can_progress() || (!counts && pending.empty())) continue;
    if (spans->zones.bytes() < least) continue;
    flight.add({stream, spans->fences.finished()}, spans->fences.expected(),
               counts ? left_of(spans->waiting_bytes(), spans->zones.open.bytes) : 0);
  }
  return flight;
}

}  // namespace warmpool
