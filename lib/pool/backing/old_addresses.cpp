#include "pool/backing/old_addresses.hpp"

#include <unordered_set>

namespace warmpool {

bool OldAddresses::try_vacate(Extent extent) {
  if (!pages_.unmap(extent)) return false;
  space_.vacate(extent);
  return true;
}

void OldAddresses::vacate(Extent extent) {
  if (!try_vacate(extent)) vacate_after(extent, {});
}

void OldAddresses::collect() {
  // The driver is asked first, so that a failure leaves the list whole.
  std::unordered_set<const StreamHeap*> polled;
  for (const Waiting& waiting : waiting_) {
    StreamHeap* stream = waiting.last_use.stream.get();
    if (stream != nullptr && polled.insert(stream).second) stream->lock()->poll();
  }
  std::erase_if(waiting_, [&](const Waiting& waiting) {
    const StreamPoint& point = waiting.last_use;
    const bool finished = !point.stream || point.stream->lock()->is_finished(point.epoch);
    return finished && try_vacate(waiting.extent);
  });
}

}  // namespace warmpool
