#pragma once

#include "pool/arena/allocator.hpp"
#include "pool/arena/needs.hpp"
#include "pool/arena/refusals.hpp"

namespace warmpool {

// Reserves memory ahead for a warm-up, and prepares a thread's lanes. The lane passed in belongs to
// the calling thread.
class Reserver {
 public:
  Reserver(Tiers& tiers, Finisher& finisher, Allocator& allocator, Refusals& refusals)
      : tiers_(tiers),
        parts_(tiers.parts),
        finisher_(finisher),
        allocator_(allocator),
        refusals_(refusals) {}

  // Grows until the listed blocks and `bytes` more are free. Throws OutOfMemory.
  void reserve_free(Lane& streamless_lane, Bytes bytes, const std::vector<Blocks>& blocks);
  // Grows until the arena holds what an earlier run needed, or the limit. Throws OutOfMemory.
  void reserve_as_before(Lane& streamless_lane, const Needs& needs);

  void prepare(Lane& lane);

  // Waits for the device, and makes all that is reserved now part of the warm-up.
  void keep_all_warm();
  void end_warm_up() noexcept;

  // `needs` and `allocations_at_warm_up` ask the driver nothing.
  [[nodiscard]] Needs needs() const;
  [[nodiscard]] std::uint64_t allocations_at_warm_up() const noexcept {
    return allocations_at_warm_up_.load(std::memory_order_relaxed);
  }

 private:
  class Reservation;

  [[noreturn]] void refuse(Bytes bytes);
  Bytes hold(Reservation& reservation, Lane& streamless_lane, Bytes bytes);
  // Has all the requests served at once, and leaves their memory free.
  void hold_together(Lane& streamless_lane, const std::vector<Blocks>& requests);
  void prime_small_zones(Lane& streamless_lane, Bytes to_reserve);
  void raise_warm(Bytes bytes);
  void rehearse_miss(Lane& streamless_lane, Zone zone);

  Tiers& tiers_;
  ArenaParts& parts_;
  Finisher& finisher_;
  Allocator& allocator_;
  Refusals& refusals_;

  // Relaxed: they guard no data.
  std::atomic<std::uint64_t> allocations_at_warm_up_ = 0;
  // What a profile asked for, and what was reserved for it.
  std::atomic<Bytes> needed_before_ = 0;
  std::atomic<Bytes> reserved_as_before_ = 0;
};

}  // namespace warmpool
