// The pools of CUDA graphs and of torch.cuda.MemPool.
//
// torch.compile saves and restores the layout of such a pool, and expects the same addresses
// afterwards. So PyTorch's own allocator keeps laying them out, in segments that are warmpool's
// blocks. A segment is live for as long as any graph may run, so its pages never move.
#pragma once

#include <c10/util/ScopeExit.h>

#include <atomic>
#include <map>
#include <mutex>
#include <thread>

#include "lasting_state.hpp"
#include "region_streams.hpp"
#include "runtime.hpp"
#include "segments.hpp"

namespace warmpool::python {

// The private pools of one device.
class PrivatePools {
 public:
  PrivatePools(caching::CUDAAllocator& native, const Bridge& bridge, Reserve& reserve,
               DeviceIndex device)
      : native_(native),
        bridge_(bridge),
        reserve_(reserve),
        device_(device),
        segments_(std::make_shared<PoolSegments>(native, bridge, device)) {}

  void retain(MempoolId_t pool, std::shared_ptr<caching::CUDAAllocator> source) {
    const std::lock_guard lock(mutex_);
    const bool is_outside = source != nullptr;
    if (is_outside) {
      source = std::make_shared<OutsideSegments>(std::move(source), bridge_, reserve_, device_);
    } else if (!pools_.contains(pool)) {
      source = segments_;
    }
    native_.createOrIncrefPool(device_, pool, std::move(source));
    ++pools_[pool].users;
    pools_[pool].is_outside |= is_outside;
    ever_used_ = true;
  }

  void release(MempoolId_t pool) {
    const std::lock_guard lock(mutex_);
    native_.releasePool(device_, pool);
    if (--pools_[pool].users == 0) pools_.erase(pool);
  }

  // Retains the pool, as PyTorch's beginAllocateToPool does.
  void begin(MempoolId_t pool, const StreamFilter& filter, bool is_capture) {
    retain(pool, nullptr);
    try {
      native_.beginAllocateToPool(device_, pool, [filter](cudaStream_t stream) {
        const PrivateRequest* request = PrivateRequest::current;
        return filter(request != nullptr && stream == request->stand_in ? request->stream : stream);
      });
    } catch (...) {
      release(pool);
      throw;
    }
    native_.releasePool(device_, pool);
    const std::lock_guard lock(mutex_);
    Route& route = routes_.emplace_back(Route{pool, filter, pools_[pool].is_outside});
    if (is_capture) {
      route.capture = {c10::cuda::getCurrentCUDAStream(device_), std::this_thread::get_id(),
                       bridge_.current_region()};
    }
    any_routes_ = true;
  }

  // Returns whether that ends a capture.
  bool end(MempoolId_t pool) {
    const std::lock_guard lock(mutex_);
    native_.endAllocateToPool(device_, pool);
    const auto route = std::find_if(routes_.begin(), routes_.end(),
                                    [&](const Route& each) { return each.pool == pool; });
    if (route == routes_.end()) return false;
    const bool was_capture = route->capture.has_value();
    routes_.erase(route);
    any_routes_ = !routes_.empty();
    return was_capture;
  }

  // Some releases of PyTorch never call `end` for a capture that has failed. This finds those that
  // the calling thread began, and returns how many. Any other thread might ask just before the
  // stream begins its capture.
  int end_failed_captures() {
    const std::lock_guard lock(mutex_);
    int ended = 0;
    for (Route& route : routes_) {
      if (!route.capture || route.capture->thread != std::this_thread::get_id()) continue;
      if (is_external(route.capture->origin) || is_capturing(route.capture->origin)) continue;
      route.capture.reset();
      route.has_failed = true;
      ++ended;
    }
    return ended;
  }

  // Whether a capture or a MemPool is taking allocations.
  bool is_in_use() {
    const std::lock_guard lock(mutex_);
    return std::any_of(routes_.begin(), routes_.end(),
                       [](const Route& route) { return !route.has_failed; });
  }

  // Gives null unless an allocation by this thread on `stream` belongs in one of these pools.
  void* allocate(size_t bytes, cudaStream_t stream, bool will_retry) {
    PrivateRequest request{stream, stream, nullptr, will_retry};
    if (!find_route(request)) return nullptr;
    if (request.region != nullptr && LastingState::is_being_allocated(bytes))
      request.region = nullptr;
    if (request.region != nullptr) {
      // PyTorch would hand out the free blocks of a paused segment.
      check_call(bridge_, bridge_.check_region(request.region));
      request.stand_in = region_streams_.stand_in_for(stream, request.region);
    }
    const PrivateRequest* const outer = std::exchange(PrivateRequest::current, &request);
    const auto restore = c10::make_scope_exit([&] { PrivateRequest::current = outer; });
    return native_.raw_alloc_with_stream(bytes, request.stand_in);
  }

  [[nodiscard]] bool any_routes() const { return any_routes_; }
  [[nodiscard]] bool ever_used() const { return ever_used_; }

 private:
  struct Pool {
    int users = 0;
    bool is_outside = false;  // It has an allocator of its own, so it is in no region.
  };

  struct Capture {
    c10::cuda::CUDAStream origin;
    std::thread::id thread;
    // The region in which it began holds for the threads of a captured backward pass too.
    const char* region = nullptr;
  };

  struct Route {
    MempoolId_t pool;
    StreamFilter filter;
    bool is_outside = false;
    std::optional<Capture> capture = std::nullopt;
    bool has_failed = false;
  };

  // Sets the request's region. As in PyTorch, the latest route that takes the stream counts.
  bool find_route(PrivateRequest& request) {
    const std::lock_guard lock(mutex_);
    bool found = false;
    for (auto route = routes_.rbegin(); route != routes_.rend(); ++route) {
      if (!route->filter(request.stream)) continue;
      if (!std::exchange(found, true)) {
        if (route->is_outside) break;
        request.region = bridge_.current_region();
      }
      if (request.region == nullptr && route->capture) request.region = route->capture->region;
    }
    return found;
  }

  caching::CUDAAllocator& native_;
  const Bridge& bridge_;
  Reserve& reserve_;
  const DeviceIndex device_;
  const std::shared_ptr<PoolSegments> segments_;
  RegionStreams region_streams_;
  std::mutex mutex_;  // Taken before PyTorch's.
  std::map<MempoolId_t, Pool> pools_;
  std::vector<Route> routes_;
  std::atomic<bool> any_routes_ = false;
  std::atomic<bool> ever_used_ = false;
};

}  // namespace warmpool::python
