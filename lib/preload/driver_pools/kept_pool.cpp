#include "preload/driver_pools/kept_pool.hpp"

#include <utility>

#include "preload/driver_pools/calls.hpp"
#include "warmpool/error.hpp"

namespace warmpool::preload::driver_pools {

bool KeptPool::review(int device, Bytes coming, bool (*may_raise)(CUmemoryPool)) {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock) return false;
  const driver::Scope scope(nullptr);
  const bool is_first = raised() == nullptr;
  if (is_first) {
    next_review_ = ~Bytes{0};  // It stays so if the device has no pools, or the program has chosen.
    CUmemoryPool pool = default_of(device);
    // A call that passed the hooks by may have set a threshold.
    if (!may_raise(pool) || attribute_of(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD) != 0)
      return false;
    raised_ = pool;
  }
  next_review_ = asked_ + KeepPolicy::kAskedPerReview;
  adjust(std::min(coming, kLargestBlock));
  return is_first;
}

void KeptPool::review_after_free() {
  const std::lock_guard lock(mutex_);
  if (raised() == nullptr) return;
  const driver::Scope scope(nullptr);
  adjust(0);
}

void KeptPool::end_round() {
  const std::lock_guard lock(mutex_);
  if (raised() == nullptr) return;
  const driver::Scope scope(nullptr);
  adjust(0);
  const Bytes asked = asked_;
  trim_above(policy_.end_round(std::exchange(asked_before_round_, asked) != asked));
}

Bytes KeptPool::trim() {
  const std::lock_guard lock(mutex_);
  if (raised() == nullptr) return 0;
  const driver::Scope scope(nullptr);
  return trim_above(0);
}

KeptPool::Holding KeptPool::holding() {
  const std::lock_guard lock(mutex_);
  if (raised() == nullptr) return {};
  const driver::Scope scope(nullptr);
  return {reserved_by(raised()), used_of(raised())};
}

void KeptPool::lower(CUmemoryPool only) {
  const std::lock_guard lock(mutex_);
  if (raised() == nullptr || (only != nullptr && only != raised())) return;
  const driver::Scope scope(nullptr);
  try {
    set_threshold(0);
  } catch (const Error&) {
    // After a kernel's fault the call may fail, and the pool must be let go of all the same.
    threshold_ = 0;
  }
  raised_ = nullptr;
  is_large_ = false;
  next_review_ = 0;
  policy_ = {};
}

void KeptPool::adjust(Bytes coming) {
  const Bytes used = used_of(raised());
  set_threshold(policy_.review(reserved_by(raised()), used, coming));
  is_large_ = used + coming >= KeepPolicy::kStep;
}

Bytes KeptPool::trim_above(Bytes keep) {
  const Bytes before = reserved_by(raised());
  if (before <= keep) return 0;
  trim_to(raised(), keep);
  const Bytes released = left_of(before, reserved_by(raised()));
  if (released != 0) {
    policy_.forget_allowance();
    adjust(0);
  }
  return released;
}

void KeptPool::set_threshold(Bytes bytes) {
  if (bytes == threshold_) return;
  cuuint64_t value = bytes;
  driver::check(
      driver::api().pool_set_attribute(raised(), CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &value),
      "set the release threshold of the driver's own pool");
  threshold_ = bytes;
}

}  // namespace warmpool::preload::driver_pools
