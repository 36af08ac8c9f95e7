// How the mapped and pinned backings serve a stream's miss from memory that they already have. The
// caller holds the shared heap's lock.
#pragma once

#include <algorithm>

#include "pool/heaps/shared_heap.hpp"

namespace warmpool {

// Gives the small zones' wholly free tracts back to the large zone. False if there are none.
bool dissolve_tracts(ZoneHeaps& zones, BlockMap& blocks);

class Refill {
 public:
  Refill(ArenaParts& parts, SharedSpans& shared, StreamHeap& stream, const Request& request,
         Reach reach)
      : parts_(parts), shared_(shared), stream_(stream), request_(request), reach_(reach) {}

  Extent run();

  // Serves a small request from tracts that have left the large zone.
  Extent from_tracts(const Span& tracts);

  // What a small request needs of the large zone.
  static Request tracts_for(const Request& request) {
    return {kTract, std::max(request.alignment, kTract)};
  }

 private:
  Extent from_shared();
  Extent from_any_span();
  Extent from_adjacent_spans();
  Extent from_large_zone(bool own_too);
  [[nodiscard]] bool would_spoil_a_slab(const Request& tracts) const;
  bool dissolve();
  Extent run_large();
  Extent run_small();
  [[nodiscard]] Bytes batch_from(Extent span) const;
  // See Note [Warm placement].
  [[nodiscard]] bool places_as_when_cold() const {
    return parts_.warm() != 0 && parts_.kind.movable;
  }

  ArenaParts& parts_;
  SharedSpans& shared_;
  StreamHeap& stream_;
  Request request_;
  Reach reach_;
};

}  // namespace warmpool
