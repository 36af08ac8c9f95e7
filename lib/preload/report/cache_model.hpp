// What the preload's cache would do with one context's calls for one kind of memory. It follows
// cache_policy.hpp and the pool's bound, and takes each freed block to be finished at once.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "base/memory_kind.hpp"
#include "preload/cache_policy.hpp"
#include "preload/report/model_heap.hpp"

namespace warmpool::preload {

class CacheModel {
 public:
  struct Block {
    Extent extent;  // A small pinned block has only a size.
    Bytes slack = 0;
    bool hit = false;
  };

  CacheModel(MemoryKind kind, Bytes device_bytes, bool concurrent_managed_access,
             std::optional<std::chrono::milliseconds> idle_release);

  Block allocate(Bytes bytes, Clock::time_point now);
  void free(const Block& block, Clock::time_point now);

  // The block has become the driver's, as an exported one does. It is not for pinned memory.
  void disown(const Block& block);

 private:
  // Small pinned blocks share tracts, and are taken to fill them without gaps.
  struct SmallZone {
    Bytes live = 0;
    std::vector<Extent> tracts;
  };

  [[nodiscard]] Request request_for(Bytes bytes) const;
  [[nodiscard]] bool is_in_a_tract(Bytes size) const;
  Block take(const Request& request);
  Block take_from_tracts(Bytes size);
  Bytes shrink(Bytes keep, Clock::time_point now);
  void release_idle(Clock::time_point now);

  MemoryKind kind_;
  Bytes device_bytes_;
  bool concurrent_managed_access_;
  std::optional<std::chrono::milliseconds> idle_release_;
  ModelHeap heap_;
  std::array<SmallZone, kSmallZones.size()> small_zones_;
  Allowance allowance_;
  Bytes live_ = 0;
  Bytes slack_ = 0;      // The part of `live_` by which device blocks exceed their requests.
  Bytes peak_live_ = 0;  // Without the slack.
  Bytes bound_ = 0;      // As of the last miss.
};

}  // namespace warmpool::preload
