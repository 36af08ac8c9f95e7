#pragma once

#include "pool/arena/miss.hpp"

namespace warmpool {

// The allocations that a lane cannot finish alone. The lane passed in belongs to the calling
// thread, and its stream, if any, is the one that the program passed to this call. Each member
// gives no block if the request does not fit.
class Allocator {
 public:
  Allocator(Tiers& tiers, Finisher& finisher, Trimmer& trimmer)
      : site_{tiers, finisher, trimmer}, tiers_(tiers), parts_(tiers.parts) {}

  Address allocate(Lane& lane, const Request& request, Effort effort);
  Address allocate_in_capture(Lane& streamless_lane, const Request& request, Effort effort,
                              const CapturePoint& point);

  // Takes a block out of the heaps, or from the driver, without making it live.
  Extent take(Lane& lane, const Request& request, Effort effort);

  // The bound on the reserved bytes, as the last miss has found it.
  [[nodiscard]] Bytes bound() const noexcept { return site_.bound.load(std::memory_order_relaxed); }
  [[nodiscard]] WarmUpTurn& warm_up_turn() noexcept { return site_.warm_up; }

 private:
  MissSite site_;
  Tiers& tiers_;
  ArenaParts& parts_;
};

}  // namespace warmpool
