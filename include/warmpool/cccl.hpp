/// A pool as a `cuda::mr` resource, for CCCL and RMM. Unlike <warmpool/warmpool.hpp>, it needs
/// CCCL.
#pragma once

// Older releases of CCCL declare nothing in <cuda/memory_resource> without this.
#ifndef LIBCUDACXX_ENABLE_EXPERIMENTAL_MEMORY_RESOURCE
#if defined(_CUDA_MEMORY_RESOURCE) && CCCL_VERSION < 3001000
#error "include <warmpool/cccl.hpp> before <cuda/memory_resource>"
#endif
#define LIBCUDACXX_ENABLE_EXPERIMENTAL_MEMORY_RESOURCE
#endif

#include <cstddef>
#include <cuda/memory_resource>

#include "warmpool/pool.hpp"

namespace warmpool {

namespace detail {

/// The pool's calls for one kind of memory.
struct DeviceCalls {
  static void* allocate(Pool& pool, std::size_t bytes, Alignment alignment) {
    return pool.allocate(bytes, alignment);
  }
  static void* allocate(Pool& pool, std::size_t bytes, Alignment alignment, Stream stream) {
    return pool.allocate(bytes, alignment, stream);
  }
  static void deallocate(Pool& pool, void* block) { pool.deallocate(block); }
  static void deallocate(Pool& pool, void* block, Stream stream) { pool.deallocate(block, stream); }
};

struct ManagedCalls {
  static void* allocate(Pool& pool, std::size_t bytes, Alignment alignment) {
    return pool.allocate_managed(bytes, alignment);
  }
  static void* allocate(Pool& pool, std::size_t bytes, Alignment alignment, Stream /*stream*/) {
    return pool.allocate_managed(bytes, alignment);
  }
  static void deallocate(Pool& pool, void* block) { pool.deallocate_managed(block); }
  static void deallocate(Pool& pool, void* block, Stream stream) {
    pool.deallocate_managed(block, stream);
  }
};

/// What the resources share. A free that fails is logged, since destructors call it.
template <typename Calls>
class Resource {
 public:
  static constexpr std::size_t kDefaultAlignment = 256;

  [[nodiscard]] Pool& pool() const noexcept { return *pool_; }

  /// The names of CCCL 3.1 and later.
  [[nodiscard]] void* allocate(cuda::stream_ref stream, std::size_t bytes,
                               std::size_t alignment = kDefaultAlignment) const {
    return Calls::allocate(*pool_, bytes, Alignment(alignment),
                           Stream(stream.get(), zero_is_per_thread_));
  }
  void deallocate(cuda::stream_ref stream, void* block, std::size_t /*bytes*/,
                  std::size_t /*alignment*/ = kDefaultAlignment) const noexcept {
    log_if_it_fails(
        [&] { Calls::deallocate(*pool_, block, Stream(stream.get(), zero_is_per_thread_)); });
  }
  [[nodiscard]] void* allocate_sync(std::size_t bytes,
                                    std::size_t alignment = kDefaultAlignment) const {
    return Calls::allocate(*pool_, bytes, Alignment(alignment));
  }
  void deallocate_sync(void* block, std::size_t /*bytes*/,
                       std::size_t /*alignment*/ = kDefaultAlignment) const noexcept {
    log_if_it_fails([&] { Calls::deallocate(*pool_, block); });
  }

  /// The same four calls under the names of CCCL 3.0.
  [[nodiscard]] void* allocate_async(std::size_t bytes, std::size_t alignment,
                                     cuda::stream_ref stream) const {
    return allocate(stream, bytes, alignment);
  }
  void deallocate_async(void* block, std::size_t bytes, std::size_t alignment,
                        cuda::stream_ref stream) const noexcept {
    deallocate(stream, block, bytes, alignment);
  }
  [[nodiscard]] void* allocate(std::size_t bytes, std::size_t alignment = kDefaultAlignment) const {
    return allocate_sync(bytes, alignment);
  }
  void deallocate(void* block, std::size_t bytes,
                  std::size_t alignment = kDefaultAlignment) const noexcept {
    deallocate_sync(block, bytes, alignment);
  }

 protected:
  Resource(Pool& pool, bool zero_is_per_thread) noexcept
      : pool_(&pool), zero_is_per_thread_(zero_is_per_thread) {}

 private:
  Pool* pool_;
  bool zero_is_per_thread_;
};

}  // namespace detail

/// Device memory from a pool, which must outlive the blocks. It owns nothing, and may be copied.
///
/// With a stream it keeps the contract of cudaMallocAsync and cudaFreeAsync, and without one that
/// of cudaMalloc and cudaFree.
class DeviceResource : public detail::Resource<detail::DeviceCalls> {
 public:
  /// Stream 0 means what it does in the file that makes the resource, as for `Stream`.
  explicit DeviceResource(Pool& pool = default_pool(),
                          bool zero_is_per_thread = WARMPOOL_PER_THREAD_DEFAULT_STREAM !=
                                                    0) noexcept
      : Resource(pool, zero_is_per_thread) {}

  /// Equal if they have the same pool.
  bool operator==(const DeviceResource& other) const noexcept { return &pool() == &other.pool(); }
  bool operator!=(const DeviceResource& other) const noexcept { return !(*this == other); }

  friend constexpr void get_property(const DeviceResource& /*resource*/,
                                     cuda::mr::device_accessible /*property*/) noexcept {}

// CCCL's containers deduce their properties from this.
#if CCCL_VERSION >= 3002000
  using default_queries = cuda::mr::properties_list<cuda::mr::device_accessible>;
#endif
};

/// As `DeviceResource`, for managed memory. The host and every stream may use a new block at once.
class ManagedResource : public detail::Resource<detail::ManagedCalls> {
 public:
  /// Stream 0 means what it does in the file that makes the resource, as for `Stream`.
  explicit ManagedResource(Pool& pool = default_pool(),
                           bool zero_is_per_thread = WARMPOOL_PER_THREAD_DEFAULT_STREAM !=
                                                     0) noexcept
      : Resource(pool, zero_is_per_thread) {}

  /// Equal if they have the same pool.
  bool operator==(const ManagedResource& other) const noexcept { return &pool() == &other.pool(); }
  bool operator!=(const ManagedResource& other) const noexcept { return !(*this == other); }

  friend constexpr void get_property(const ManagedResource& /*resource*/,
                                     cuda::mr::device_accessible /*property*/) noexcept {}
  friend constexpr void get_property(const ManagedResource& /*resource*/,
                                     cuda::mr::host_accessible /*property*/) noexcept {}

// CCCL's containers deduce their properties from this.
#if CCCL_VERSION >= 3002000
  using default_queries =
      cuda::mr::properties_list<cuda::mr::device_accessible, cuda::mr::host_accessible>;
#endif
};

}  // namespace warmpool
