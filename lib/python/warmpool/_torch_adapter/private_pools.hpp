// The pools of CUDA graphs and of torch.cuda.MemPool.
//
// torch.compile saves and restores the layout of such a pool, and expects the same addresses
// afterwards. So PyTorch's own allocator keeps laying them out, in segments that are warmpool's
// blocks. A segment is live for as long as any graph may run, so its pages never move.
#pragma once

#include <atomic>
#include <map>
#include <mutex>

#include "bridge.hpp"
#include "forwarder.hpp"

namespace warmpool::python {

// Supplies the segments of PyTorch's own allocator, which calls it with its lock held.
class Segments final : public Forwarder {
 public:
  Segments(caching::CUDAAllocator& native, const Bridge& bridge, DeviceIndex device)
      : Forwarder(native), bridge_(bridge), device_(device) {}

  void* raw_alloc(size_t bytes) override {
    void* segment = nullptr;
    const int code = bridge_.allocate_finished(device_, bytes, &segment);
    TORCH_CHECK(code == 0 || code == kOutOfMemory, bridge_.last_error());
    return segment;
  }

  // Later releases of PyTorch call this in place of `raw_alloc`.
  void* raw_alloc_with_stream(size_t bytes, cudaStream_t /*stream*/) override {
    return raw_alloc(bytes);
  }

  // A destroyed graph's last launch may still be running.
  void raw_delete(void* segment) override {
    TORCH_CHECK(bridge_.deallocate_waiting(device_, segment) == 0, bridge_.last_error());
  }

 private:
  const Bridge& bridge_;
  DeviceIndex device_;
};

// The private pools of one device.
class PrivatePools {
 public:
  PrivatePools(caching::CUDAAllocator& native, const Bridge& bridge, DeviceIndex device)
      : native_(native),
        device_(device),
        segments_(std::make_shared<Segments>(native, bridge, device)) {}

  void retain(MempoolId_t pool, std::shared_ptr<caching::CUDAAllocator> source) {
    const std::lock_guard lock(mutex_);
    if (!source && users_.count(pool) == 0) source = segments_;
    native_.createOrIncrefPool(device_, pool, std::move(source));
    ++users_[pool];
    ever_used_ = true;
  }

  void release(MempoolId_t pool) {
    const std::lock_guard lock(mutex_);
    native_.releasePool(device_, pool);
    if (--users_[pool] == 0) users_.erase(pool);
  }

  // Retains the pool, as PyTorch's beginAllocateToPool does.
  void begin(MempoolId_t pool, const StreamFilter& filter, bool is_capture) {
    retain(pool, nullptr);
    try {
      native_.beginAllocateToPool(device_, pool, filter);
    } catch (...) {
      release(pool);
      throw;
    }
    native_.releasePool(device_, pool);
    const std::lock_guard lock(mutex_);
    routes_[pool] = {filter, is_capture};
    any_routes_ = true;
  }

  // Returns whether the matching `begin` was for a capture.
  bool end(MempoolId_t pool) {
    const std::lock_guard lock(mutex_);
    native_.endAllocateToPool(device_, pool);
    const auto route = routes_.extract(pool);
    any_routes_ = !routes_.empty();
    return route && route.mapped().is_capture;
  }

  // Whether an allocation by this thread on `stream` belongs in one of these pools.
  bool takes(cudaStream_t stream) {
    if (!any_routes_) return false;
    const std::lock_guard lock(mutex_);
    for (const auto& entry : routes_) {
      if (entry.second.filter(stream)) return true;
    }
    return false;
  }

  [[nodiscard]] bool any_routes() const { return any_routes_; }
  [[nodiscard]] bool ever_used() const { return ever_used_; }

 private:
  struct Route {
    StreamFilter filter;
    bool is_capture = false;
  };

  caching::CUDAAllocator& native_;
  const DeviceIndex device_;
  const std::shared_ptr<Segments> segments_;
  std::mutex mutex_;  // Taken before PyTorch's.
  std::map<MempoolId_t, int> users_;
  std::map<MempoolId_t, Route> routes_;
  std::atomic<bool> any_routes_ = false;
  std::atomic<bool> ever_used_ = false;
};

}  // namespace warmpool::python
