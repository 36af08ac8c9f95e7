#pragma once

#include <atomic>
#include <mutex>

#include "pool/region/region_part.hpp"

namespace warmpool {

// One pool's parts of regions. The list only grows, and is read without a lock.
class RegionParts {
 public:
  explicit RegionParts(detail::KindPools& pools) : pools_(pools) {}
  RegionParts(const RegionParts&) = delete;
  RegionParts& operator=(const RegionParts&) = delete;
  ~RegionParts();

  // Follow `RegionPart::older` for the others.
  [[nodiscard]] RegionPart* newest() const noexcept {
    return newest_.load(std::memory_order_acquire);
  }

  // The part in which a live block starts there, or null. Asks the driver nothing.
  [[nodiscard]] RegionPart* holding(Address block) const noexcept;

  // Call it after each free in a region's arena.
  void note_free(const Arena& arena) const noexcept;

  [[nodiscard]] bool is_open(const NamedRegion& region) const noexcept;

  // The arena of the region's part, which it makes if need be. `own` is the pool's open arena of
  // device memory. The caller has a visit of the running region.
  Arena& open(NamedRegion& region, const Arena& own);

  // A line for the end of the error of an arena that ran out of memory. Empty without regions.
  [[nodiscard]] std::string describe_others(const Arena& arena) const;

 private:
  [[nodiscard]] RegionPart* find(const NamedRegion& region) const noexcept;
  RegionPart& add(NamedRegion& region);

  detail::KindPools& pools_;
  std::mutex mutex_;  // For adding a part. It comes before the mutex of `Arenas`.
  std::atomic<RegionPart*> newest_ = nullptr;  // Stored with release; pairs with `newest`.
};

}  // namespace warmpool
