#pragma once

#include <cuda.h>

#include <atomic>
#include <mutex>

#include "preload/driver_pools/keep_policy.hpp"

namespace warmpool::preload::driver_pools {

// The default pool of one device, whose threshold follows a `KeepPolicy` while it is raised. The
// calls that reach the driver throw Error, break no capture, and never wait for the device.
class alignas(64) KeptPool {
 public:
  // Counts an allocation, and says whether `review` should come before it.
  [[nodiscard]] bool is_due(Bytes bytes) noexcept {
    const Bytes counted = std::min(bytes, KeepPolicy::kAskedPerReview);
    return asked_.fetch_add(counted) + counted >= next_review_.load(std::memory_order_relaxed);
  }

  // Raises the threshold if `may_raise` agrees, or adjusts it. Returns whether it has just raised
  // it. It does nothing while another thread is at the pool.
  bool review(int device, Bytes coming, bool (*may_raise)(CUmemoryPool));
  void review_after_free();
  void end_round();

  // Returns what went back.
  Bytes trim();

  struct Holding {
    Bytes reserved = 0;
    Bytes used = 0;
  };
  // Zeros unless the threshold is raised.
  Holding holding();

  // Sets the threshold back to zero, if it is raised and the pool is `only` or that is null.
  void lower(CUmemoryPool only = nullptr);

  [[nodiscard]] CUmemoryPool raised() const noexcept { return raised_.load(); }
  [[nodiscard]] bool was_used() const noexcept { return asked_.load() != 0; }
  // So much is in use that a free may have to lower the threshold.
  [[nodiscard]] bool is_large() const noexcept { return is_large_.load(std::memory_order_relaxed); }

 private:
  // The caller holds the mutex, and the threshold is raised.
  void adjust(Bytes coming);
  Bytes trim_above(Bytes keep);
  void set_threshold(Bytes bytes);

  // Sequentially consistent: a thread that finds it zero knows that no review has begun.
  std::atomic<Bytes> asked_ = 0;
  // These three are written under the mutex, and guard no data.
  std::atomic<Bytes> next_review_ = 0;
  std::atomic<CUmemoryPool> raised_ = nullptr;
  std::atomic<bool> is_large_ = false;

  std::mutex mutex_;  // Comes after `ContextsLast`.
  KeepPolicy policy_;
  Bytes threshold_ = 0;
  Bytes asked_before_round_ = 0;
};

}  // namespace warmpool::preload::driver_pools
