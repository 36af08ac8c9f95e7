#pragma once

#include "inspect/inspector.hpp"
#include "pool/kind_pools.hpp"
#include "transfer/stager.hpp"
#include "warm/warmer.hpp"
#include "warmpool/pool.hpp"

namespace warmpool::detail {

// What stands behind a `Pool` of this copy of the library: all that serves one device.
class LocalPool {
 public:
  static LocalPool* create(std::optional<int> ordinal, const Settings& settings,
                           std::optional<Embedding> embedding = std::nullopt);

  // Returns what the Pool should point to from now on: static destructors may still free.
  static LocalPool* destroy(LocalPool* pool) noexcept;

  // A `Pool` that owns the result of `create`.
  static std::unique_ptr<Pool> wrap(LocalPool* pool) {
    return std::unique_ptr<Pool>(new Pool(pool, nullptr));
  }

  // The `Pool` must belong to this copy of the library.
  static LocalPool& of(const Pool& pool) noexcept { return *pool.pool_; }

  KindPool& device_memory() noexcept { return pools[kDeviceRow]; }

  Attachment attach(Stream stream) { return {this, attach_plainly(stream)}; }
  // For a caller that will call `detach` itself.
  Stream attach_plainly(Stream stream);
  void detach(Stream stream) noexcept;

  Device device;
  KindPools pools{device};
  Stager stager{device, pools};
  Warmer warmer{device, pools, stager};
  inspect::Inspector inspector{device, pools, warmer};

 private:
  LocalPool(std::optional<int> ordinal, const Settings& settings,
            std::optional<Embedding> embedding)
      : device(ordinal, settings, embedding) {}

  // Returns whether a block or an attachment that names this pool may still exist.
  bool close() noexcept;

  LocalPool* next_remnant_ = nullptr;
};

// The product, or on overflow a size that every allocation refuses.
inline Bytes saturated_product(std::size_t count, Bytes each) noexcept {
  Bytes bytes = 0;
  return __builtin_mul_overflow(count, each, &bytes) ? SIZE_MAX : bytes;
}

}  // namespace warmpool::detail
