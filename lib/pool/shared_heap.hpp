#pragma once

#include <functional>

#include "pool/idle_clock.hpp"
#include "pool/pending_blocks.hpp"
#include "pool/stream_table.hpp"

namespace warmpool {

// How hard to look for free memory.
enum class Reach {
  usual,  // Growing is the next step, so other streams keep the little that they will soon need.
  all,
};

// Finished spans, which serve any stream, and the ways by which spans get here.
class SharedSpans {
 public:
  explicit SharedSpans(ArenaParts& parts) : zones(parts.fit), streams(parts) {
    for (const Zone zone : kAllZones) zones[zone].watch_cuts(idle);
  }

  // Brings a zone's finished spans here from streams other than `except`, until `enough` is true.
  // Gives the size of the last such stream's batches; see Note [Hand-off].
  Bytes harvest(Zone zone, const StreamHeap* except, Reach reach,
                const std::function<bool()>& enough);

  // Brings every finished span here.
  void harvest_all(const StreamHeap* except = nullptr);

  // Whether any freed memory is still waiting for a stream.
  [[nodiscard]] bool has_unfinished();

  // The points that will finish with no further call on their streams.
  [[nodiscard]] std::vector<StreamPoint> unfinished_fences();

  IdleClock idle;
  ZoneHeaps zones;  // Spans leave it only by `cut`, which the idle clock watches.
  StreamTable streams;
  PendingBlocks pending;
  // What the last harvest of batches has brought, less the batches taken since.
  Bytes handed_off = 0;

 private:
  std::size_t next_victim_ = 0;
};

using SharedHeap = Guarded<SharedSpans, SpinningMutex>;

}  // namespace warmpool
