/// Thrust's vectors and temporaries from a pool. Unlike <warmpool/warmpool.hpp>, it needs the CUDA
/// runtime and Thrust.
#pragma once

#include <cuda_runtime_api.h>
#include <sys/syscall.h>
#include <thrust/device_ptr.h>
#include <thrust/device_reference.h>
#include <thrust/execution_policy.h>
#include <thrust/system/cuda/execution_policy.h>
#include <thrust/system/cuda/pointer.h>
#include <unistd.h>

#include <cstddef>
#include <cstdint>
#include <string>
#include <type_traits>
#include <utility>

#include "warmpool/buffer.hpp"
#include "warmpool/pool.hpp"

namespace warmpool {

namespace detail {

/// `Stream` has settled what stream 0 means. The runtime must not decide again, in another file.
inline cudaStream_t explicit_handle(Stream stream) noexcept {
  return stream.handle() != nullptr ? stream.handle() : cudaStreamLegacy;
}

/// The untyped part of the allocators for vectors.
class VectorMemory {
 public:
  explicit VectorMemory(Pool& pool) noexcept : pool_(&pool) {}
  VectorMemory(Pool& pool, Stream stream) noexcept
      : pool_(&pool),
        stream_(stream),
        has_stream_(true),
        thread_(stream.handle() == cudaStreamPerThread ? this_thread() : 0) {}

  [[nodiscard]] Pool& pool() const noexcept { return *pool_; }

  template <bool kManaged>
  [[nodiscard]] void* allocate(std::size_t bytes) const {
    if (kManaged) return pool_->allocate_managed(bytes);
    if (!has_stream_) return pool_->allocate(bytes);
    Buffer<char> block(bytes, stream_, *pool_);
    // The vector fills and copies on the default stream, whatever its allocator's is, and the
    // block's last owner may still be at work on the allocator's stream.
    const cudaError_t status = cudaStreamSynchronize(explicit_handle(stream_));
    if (status != cudaSuccess) {
      throw Error(status, std::string("warmpool: cannot wait for a Thrust vector's stream: ") +
                              cudaGetErrorString(status));
    }
    return block.release();
  }

  template <bool kManaged>
  void deallocate(void* block) const noexcept {
    try {
      if (has_stream_ && can_name_stream()) {
        kManaged ? pool_->deallocate_managed(block, stream_) : pool_->deallocate(block, stream_);
      } else {
        kManaged ? pool_->deallocate_managed(block) : pool_->deallocate(block);
      }
    } catch (...) {
      // Destructors call this. The device was reset, or has a fault that the next call reports.
    }
  }

 private:
  // Not std::thread::id, which the next thread inherits while this one's stream is still busy.
  static long this_thread() noexcept { return syscall(SYS_gettid); }

  // A default stream's handle means another stream on another thread or device.
  [[nodiscard]] bool can_name_stream() const {
    cudaStream_t handle = explicit_handle(stream_);
    if (handle != cudaStreamLegacy && handle != cudaStreamPerThread) return true;
    if (handle == cudaStreamPerThread && thread_ != this_thread()) return false;
    int device = 0;
    return cudaGetDevice(&device) == cudaSuccess && device == pool_->device();
  }

  Pool* pool_;
  Stream stream_{nullptr, false};
  bool has_stream_ = false;
  long thread_ = 0;
};

/// An algorithm uses and frees its temporaries inside the call and on its own stream, so they need
/// none of a vector's precautions.
class TemporaryMemory {
 public:
  using value_type = char;

  TemporaryMemory(Pool& pool, Stream stream) noexcept : pool_(&pool), stream_(stream) {}

  [[nodiscard]] char* allocate(std::size_t bytes) const {
    return static_cast<char*>(pool_->allocate(bytes, stream_));
  }

  void deallocate(char* block, std::size_t /*bytes*/) const noexcept {
    try {
      pool_->deallocate(block, stream_);
    } catch (...) {
      // Destructors call this. The device has a fault, which the next call reports.
    }
  }

 private:
  Pool* pool_;
  Stream stream_;
};

/// The allocator is passed as an rvalue, since Thrust would keep only a reference to an lvalue.
template <typename Parallel>
using PolicyWithMemory = decltype(std::declval<const Parallel&>()(std::declval<TemporaryMemory>()));

template <typename Parallel>
class ThrustPolicy : public PolicyWithMemory<Parallel> {
 public:
  ThrustPolicy(Pool& pool, Stream on_stream)
      : PolicyWithMemory<Parallel>(
            Parallel()(TemporaryMemory(pool, on_stream)).on(explicit_handle(on_stream))) {}

  /// `on` would move the kernels to another stream, while the temporaries stayed ordered on this
  /// one.
  void on(cudaStream_t other) const = delete;
};

/// What the allocators for vectors share.
template <typename T, bool kManaged>
class VectorAllocator {
  template <typename Item>
  using Pointer =
      std::conditional_t<kManaged, thrust::cuda::universal_pointer<Item>, thrust::device_ptr<Item>>;
  template <typename Item>
  using Reference = std::conditional_t<kManaged, Item&, thrust::device_reference<Item>>;

 public:
  using value_type = T;
  using pointer = Pointer<T>;
  using const_pointer = Pointer<const T>;
  using reference = Reference<T>;
  using const_reference = Reference<const T>;
  using size_type = std::size_t;
  using difference_type = std::ptrdiff_t;
  // A block keeps its pool and its stream, whichever vector it ends up in.
  using propagate_on_container_move_assignment = std::true_type;
  using propagate_on_container_swap = std::true_type;

  /// Where no pool is given, the current device's default pool is used.
  VectorAllocator() : memory_(default_pool()) {}
  explicit VectorAllocator(Pool& pool) noexcept : memory_(pool) {}
  explicit VectorAllocator(Stream stream) : memory_(default_pool(), stream) {}
  VectorAllocator(Stream stream, Pool& pool) noexcept : memory_(pool, stream) {}
  /// An attachment alone is refused: pass its pool too.
  explicit VectorAllocator(const Attachment& attachment) = delete;

  template <typename Other>
  VectorAllocator(
      const VectorAllocator<Other, kManaged>& other) noexcept  // NOLINT(*-explicit-constructor)
      : memory_(other.memory_) {}

  [[nodiscard]] pointer allocate(std::size_t count) {
    static_assert(alignof(T) <= 512, "blocks are aligned to 512 bytes");
    const std::size_t bytes = count <= SIZE_MAX / sizeof(T) ? count * sizeof(T) : SIZE_MAX;
    return pointer(static_cast<T*>(memory_.template allocate<kManaged>(bytes)));
  }

  void deallocate(pointer block, std::size_t /*count*/) noexcept {
    memory_.template deallocate<kManaged>(block.get());
  }

  /// Equal if they have the same pool.
  template <typename Other>
  bool operator==(const VectorAllocator<Other, kManaged>& other) const noexcept {
    return &memory_.pool() == &other.memory_.pool();
  }
  template <typename Other>
  bool operator!=(const VectorAllocator<Other, kManaged>& other) const noexcept {
    return !(*this == other);
  }

 private:
  template <typename Other, bool kOtherManaged>
  friend class VectorAllocator;

  VectorMemory memory_;
};

}  // namespace detail

/// For `thrust::device_vector<T, warmpool::ThrustAllocator<T>>`. It is made from a pool, a stream,
/// both or neither. The pool must outlive the vector.
///
/// Without a stream it keeps the contract of cudaMalloc and cudaFree: a free waits for the device.
/// With one, an allocation waits for that stream alone and a free does not wait. The stream must
/// then outlive the vector, and be ordered after the vector's last use.
template <typename T>
class ThrustAllocator : public detail::VectorAllocator<T, false> {
 public:
  using detail::VectorAllocator<T, false>::VectorAllocator;
};

/// As `ThrustAllocator`, for `thrust::universal_vector`, in managed memory. An allocation waits for
/// no stream.
template <typename T>
class ThrustManagedAllocator : public detail::VectorAllocator<T, true> {
 public:
  using detail::VectorAllocator<T, true>::VectorAllocator;
};

/// As `thrust::cuda::par.on(stream)`, with temporaries from the pool in the order of `stream`. The
/// policy may be kept and copied for as long as the stream and the pool last.
[[nodiscard]] inline auto par(Stream stream, Pool& pool = default_pool()) {
  return detail::ThrustPolicy<std::decay_t<decltype(thrust::cuda::par)>>(pool, stream);
}

/// As `par`, for `thrust::cuda::par_nosync`: an algorithm waits only if it returns a result.
[[nodiscard]] inline auto par_nosync(Stream stream, Pool& pool = default_pool()) {
  return detail::ThrustPolicy<std::decay_t<decltype(thrust::cuda::par_nosync)>>(pool, stream);
}

/// An attachment alone is refused: pass its pool too.
void par(const Attachment& attachment) = delete;
void par_nosync(const Attachment& attachment) = delete;

}  // namespace warmpool
