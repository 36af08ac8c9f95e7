// What the pool's calls cost, and from that what its hits saved. It is for `summary`.
#pragma once

#include <cuda.h>

#include "base/units.hpp"
#include "preload/report/cache_use.hpp"
#include "record/driver_times.hpp"

namespace warmpool::preload::served_calls {

// Lives around one call of the pool. It does nothing unless a report is due.
class Timer {
 public:
  Timer() noexcept {
    if (!on_) return;
    work_ = own_driver_work;
    start_ = Clock::now();
  }

  // Returns `result`.
  [[nodiscard]] CUresult allocated(MemoryKind kind, Bytes bytes, CUresult result) const noexcept;

  // For a free that may have waited for the device.
  void freed() const noexcept;

 private:
  bool on_ = counts::are_kept();
  DriverWork work_;
  Clock::time_point start_;
};

CacheUses cache_uses() noexcept;

// The allocations that the pool failed, as it does at the limit of pinned or managed memory.
std::uint64_t refusals() noexcept;

void restart_in_child() noexcept;

}  // namespace warmpool::preload::served_calls
