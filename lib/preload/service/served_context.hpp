#pragma once

#include <memory>

#include "api/local_pool.hpp"

#include "preload/service/cache_bound.hpp"
#include "preload/service/service.hpp"

namespace warmpool::preload::service {

// The pool of one of the program's contexts. A primary context's is the device's default pool, and
// outlasts its resets.
class ServedContext {
 public:
  ServedContext(CUcontext handle, int device, bool is_primary);

  // Runs a call that says whether it ended the context. One thread at a time.
  bool around_end(const std::function<bool()>& call);

  // Whether the address is in its memory, live or free. Asks the driver nothing, so after a reset
  // it may be out of date.
  [[nodiscard]] bool contains(Address address) const;
  void notice_reset();

  // For a caller that waits for the device anyway, as unpinning does.
  void release_idle_memory();

  CacheBound& cache_bound(const detail::KindPool& kind);

  // Fills a device block with zeros, and waits for that alone.
  void zero(void* block, Bytes bytes);

  [[nodiscard]] PoolFigures figures() const;

  [[nodiscard]] CUcontext handle() const noexcept { return handle_; }
  [[nodiscard]] int device() const noexcept { return device_; }
  [[nodiscard]] bool is_primary() const noexcept { return !own_pool_; }
  [[nodiscard]] detail::LocalPool& pool() const noexcept { return pool_; }

  // Another context can reach its memory. Set before the program learns of that; it guards no data.
  std::atomic<bool> has_peers = false;

 private:
  std::array<CacheBound, kKindRows> cache_bounds_;
  CUcontext handle_;
  int device_;
  std::unique_ptr<Pool> own_pool_;
  detail::LocalPool& pool_;
  ReadyStreams own_streams_;
  std::atomic<std::chrono::steady_clock::time_point> next_idle_round_{};  // It guards no data.
};

}  // namespace warmpool::preload::service
