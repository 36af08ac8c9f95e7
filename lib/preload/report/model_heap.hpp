// The memory that a `CacheModel` would hold, at made-up addresses. A slab here is any allocation
// from the driver, so a whole block is a slab that is never split.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <tuple>

#include "heap/span_heap.hpp"
#include "preload/report/counts.hpp"

namespace warmpool::preload {

class ModelHeap {
 public:
  explicit ModelHeap(Fit fit) : fit_(fit) {}

  // The best fit, or nothing.
  Extent take(const Request& request);
  // Adds a slab, and takes its first `size` bytes.
  Extent grow(Bytes slab_size, Bytes size);
  void put(Extent block, Clock::time_point now);
  // Drops a whole block that is live.
  void disown(Extent block);

  // Gives idle slabs back in the backing's order: whole blocks by their age, and the others the
  // smallest first. Returns how many bytes went.
  Bytes shrink(Bytes keep);
  void release_idle_since(Clock::time_point time);

  [[nodiscard]] bool has_idle_slab_between(Bytes least, Bytes above) const;
  [[nodiscard]] Bytes reserved() const noexcept { return reserved_; }

 private:
  struct Gap {
    Bytes size;
    std::uint64_t serial;  // Counts up with each free.
    Clock::time_point freed_at;
  };
  using Ranked = std::pair<std::uint64_t, Address>;

  void add(Address begin, const Gap& gap);
  Gap remove(Address begin);
  void release(Address slab);
  [[nodiscard]] bool is_slab(Extent extent) const;

  Fit fit_;
  std::map<Address, Bytes> slabs_;
  std::map<Address, Gap> gaps_;
  std::set<std::tuple<Bytes, std::uint64_t, Address>>
      gaps_by_size_;  // Of equals, the newest first.
  std::set<Ranked> idle_by_age_;
  std::set<Ranked> idle_by_size_;
  Address next_slab_{kTract};
  Bytes reserved_ = 0;
  std::uint64_t frees_ = 0;
};

}  // namespace warmpool::preload
