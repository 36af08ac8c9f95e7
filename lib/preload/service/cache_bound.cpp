#include "preload/service/cache_bound.hpp"

#include <algorithm>

namespace warmpool::preload::service {
namespace {

constexpr Bytes kSmallCache = 256 * kMiB;
constexpr Bytes kShareOfMemory = 4;

}  // namespace

void CacheBound::enforce(Arena& arena, Patience patience) {
  const Bytes memory = total_bytes(arena.kind().home, arena.context());
  const Bytes reserved = arena.footprint().reserved();
  Bytes bound = 0;
  {
    const std::lock_guard lock(mutex_);
    const Bytes taken_again = std::min(left_of(reserved, reserved_), given_back_);
    given_back_ -= taken_again;
    earned_ += taken_again;
    reserved_ = reserved;
    bound = std::min(kSmallCache + earned_, memory / kShareOfMemory);
  }
  if (reserved <= std::min(bound, kSmallCache)) return;
  const Stats now = arena.stats();
  bound = std::min(bound, std::max(now.peak_live_bytes, kSmallCache));
  const Bytes in_use = now.live_bytes + now.graph_bytes;
  const Bytes cached = now.reserved_bytes - in_use;
  {
    const std::lock_guard lock(mutex_);
    stuck_ = std::min(stuck_, cached);
    if (cached <= std::max(bound, stuck_ + bound / 2)) return;
  }
  // To half of the bound, so that not every free goes to the driver.
  const Bytes released = arena.trimmer.shrink(in_use + bound / 2, patience);
  const std::lock_guard lock(mutex_);
  given_back_ += released;
  reserved_ = left_of(reserved_, released);
  stuck_ = patience == Patience::may_wait ? left_of(cached, released) : 0;
}

}  // namespace warmpool::preload::service
