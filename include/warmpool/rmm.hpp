/// A pool as a resource for RMM. It needs RMM's headers and its library.
#pragma once

// First, since it prepares CCCL's headers.
#include "warmpool/cccl.hpp"
// Then RMM's, which may include them.
#include <rmm/error.hpp>

namespace warmpool {

namespace detail {

struct RmmCalls : DeviceCalls {
  template <typename... Arguments>
  static void* allocate(Pool& pool, Arguments... arguments) {
    try {
      return DeviceCalls::allocate(pool, arguments...);
    } catch (const OutOfMemory& error) {
      throw rmm::out_of_memory(error.what());
    }
  }
};

}  // namespace detail

/// As `DeviceResource`, but running out of memory throws `rmm::out_of_memory`, with the pool's
/// message. RMM's `failure_callback_resource_adaptor` and code that spills catch only that.
class RmmResource : public detail::Resource<detail::RmmCalls> {
 public:
  /// Stream 0 means what it does in the file that makes the resource, as for `Stream`.
  explicit RmmResource(Pool& pool = default_pool(),
                       bool zero_is_per_thread = WARMPOOL_PER_THREAD_DEFAULT_STREAM != 0) noexcept
      : Resource(pool, zero_is_per_thread) {}

  /// Equal if they have the same pool.
  bool operator==(const RmmResource& other) const noexcept { return &pool() == &other.pool(); }
  bool operator!=(const RmmResource& other) const noexcept { return !(*this == other); }

  friend constexpr void get_property(const RmmResource& /*resource*/,
                                     cuda::mr::device_accessible /*property*/) noexcept {}

// CCCL's containers deduce their properties from this.
#if CCCL_VERSION >= 3002000
  using default_queries = cuda::mr::properties_list<cuda::mr::device_accessible>;
#endif
};

}  // namespace warmpool
