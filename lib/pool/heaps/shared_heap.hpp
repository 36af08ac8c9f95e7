#pragma once

#include "pool/heaps/idle_clock.hpp"
#include "pool/heaps/in_flight.hpp"
#include "pool/heaps/pending_blocks.hpp"
#include "pool/heaps/stream_table.hpp"

namespace warmpool {

// Finished spans, which serve any stream, and the ways by which spans get here.
class SharedSpans {
 public:
  explicit SharedSpans(ArenaParts& parts) : zones(parts.fit), streams(parts) {
    for (const Zone zone : kAllZones) zones[zone].watch_cuts(idle);
  }

  // Call it before the first span is added.
  void set_fit(Fit fit) noexcept {
    for (const Zone zone : kAllZones) zones[zone].set_fit(fit);
  }

  // Adds a block that no work can still be using.
  void put_finished(Extent block) { zones[zone_of(block.size)].insert(Span::finished(block)); }

  // Brings finished spans of the request's zone here from streams other than `asker`, until one
  // serves the request.
  void gather_for(const Request& request, const StreamHeap& asker, Reach reach);

  // Brings a zone's finished spans here from all streams but `except`.
  void gather(Zone zone, const StreamHeap* except, Reach reach);

  // Brings every finished span here.
  void gather_all(const StreamHeap* except = nullptr);

  // Whether any freed memory is still waiting for a stream.
  [[nodiscard]] bool has_unfinished();

  // Leaves out the spans of `except`, and the streams that have less than `least` free.
  [[nodiscard]] InFlight in_flight(const StreamHeap* except, Bytes least = 0);

  IdleClock idle;
  ZoneHeaps zones;  // Spans leave it only by `cut`, which the idle clock watches.
  StreamTable streams;
  PendingBlocks pending;

 private:
  std::size_t next_victim_ = 0;
};

using SharedHeap = Guarded<SharedSpans, SpinningMutex>;

}  // namespace warmpool
