#include "pool/shared_heap.hpp"

#include <algorithm>

namespace warmpool {

Bytes SharedSpans::harvest(Zone zone, const StreamHeap* except, Reach reach,
                           const std::function<bool()>& enough) {
  pending.collect(zones);
  const auto& all = streams.all();
  Bytes hand_off = 0;
  for (std::size_t left = all.size(); left > 0 && !enough(); --left) {
    StreamHeap& victim = *all[next_victim_++ % all.size()];
    if (&victim == except) continue;
    const auto spans = victim.lock();
    if (spans->zones[zone].bytes() == 0) continue;
    if (reach == Reach::usual && spans->will_soon_need(zone)) continue;
    spans->poll();
    if (spans->surrender(zone, zones[zone]) && except != nullptr)
      spans->zones[zone].keep_epochs_apart(true);
    hand_off = spans->lease.hand_off();
  }
  return hand_off;
}

void SharedSpans::harvest_all(const StreamHeap* except) {
  pending.collect(zones);
  for (const auto& stream : streams.all()) {
    if (stream.get() == except) continue;
    const auto spans = stream->lock();
    spans->poll();
    for (const Zone zone : kAllZones) spans->surrender(zone, zones[zone]);
  }
}

bool SharedSpans::has_unfinished() {
  const auto& all = streams.all();
  return !pending.empty() || std::any_of(all.begin(), all.end(), [](const auto& stream) {
    return stream->lock()->is_busy();
  });
}

std::vector<StreamPoint> SharedSpans::unfinished_fences() {
  std::vector<StreamPoint> points;
  for (const auto& stream : streams.all()) {
    const auto spans = stream->lock();
    if (!spans->fences.empty()) points.push_back({stream, spans->fences.fenced()});
  }
  return points;
}

}  // namespace warmpool
