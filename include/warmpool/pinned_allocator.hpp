/// Pinned host memory for the standard library's containers. It needs no CUDA header.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory_resource>
#include <type_traits>

#include "warmpool/pool.hpp"

namespace warmpool {

namespace detail {

/// What `PinnedAllocator` and `PinnedResource` share.
class PinnedMemory {
 public:
  explicit PinnedMemory(Pool& pool) noexcept : pool_(&pool) {}
  PinnedMemory(Pool& pool, Stream stream) noexcept : pool_(&pool), stream_(stream) {}

  [[nodiscard]] void* allocate(std::size_t bytes, std::size_t alignment) const {
    // The standard allows no null result, even for zero bytes.
    if (alignment <= kBlockAlignment)
      return pool_->allocate_pinned(std::max<std::size_t>(bytes, 1));
    auto* block = static_cast<char*>(
        pool_->allocate_pinned(bytes <= SIZE_MAX - alignment ? bytes + alignment : SIZE_MAX));
    return block + (alignment - reinterpret_cast<std::uintptr_t>(block) % alignment) % alignment;
  }

  void deallocate(void* block, std::size_t alignment) const noexcept {
    if (alignment > kBlockAlignment) block = start_of(static_cast<char*>(block), alignment);
    log_if_it_fails([&] {
      has_stream() ? pool_->deallocate_pinned(block, stream_) : pool_->deallocate_pinned(block);
    });
  }

  // The streams count too: equal allocators take over each other's blocks, copies in flight or not.
  bool operator==(const PinnedMemory& other) const noexcept {
    return pool_ == other.pool_ && stream_.handle() == other.stream_.handle();
  }

 private:
  static constexpr std::size_t kBlockAlignment = 512;

  // Searches for the block's start. The start is not stored in the block, because the block cannot
  // be read after a device reset or in a forked child.
  [[nodiscard]] char* start_of(char* aligned, std::size_t alignment) const noexcept {
    for (std::size_t back = 0; back < alignment; back += kBlockAlignment) {
      if (pool_->owns_pinned(aligned - back)) return aligned - back;
    }
    return aligned;
  }

  // The default streams are 0, 1 and 2, which mean other streams on other threads and devices.
  [[nodiscard]] bool has_stream() const noexcept {
    return reinterpret_cast<std::uintptr_t>(stream_.handle()) > 2;
  }

  Pool* pool_;
  Stream stream_{nullptr, false};
};

}  // namespace detail

/// For `std::vector<T, warmpool::PinnedAllocator<T>>`. The pool must outlive the container.
///
/// Without a stream, or with a default stream, a free waits for the device, as cudaFreeHost does.
/// With any other stream a free does not wait. That stream must outlive the container, and be
/// ordered after the last use of its memory.
template <typename T>
class PinnedAllocator {
 public:
  using value_type = T;
  // A block keeps its pool and its stream, whichever container it ends up in.
  using propagate_on_container_move_assignment = std::true_type;
  using propagate_on_container_swap = std::true_type;

  /// Where no pool is given, the current device's default pool is used.
  PinnedAllocator() : memory_(default_pool()) {}
  explicit PinnedAllocator(Pool& pool) noexcept : memory_(pool) {}
  explicit PinnedAllocator(Stream stream) : memory_(default_pool(), stream) {}
  PinnedAllocator(Stream stream, Pool& pool) noexcept : memory_(pool, stream) {}
  /// An attachment alone is refused: pass its pool too.
  explicit PinnedAllocator(const Attachment& attachment) = delete;

  template <typename Other>
  PinnedAllocator(const PinnedAllocator<Other>& other) noexcept  // NOLINT(*-explicit-constructor)
      : memory_(other.memory_) {}

  [[nodiscard]] T* allocate(std::size_t count) {
    const std::size_t bytes = count <= SIZE_MAX / sizeof(T) ? count * sizeof(T) : SIZE_MAX;
    return static_cast<T*>(memory_.allocate(bytes, alignof(T)));
  }

  void deallocate(T* block, std::size_t /*count*/) noexcept {
    memory_.deallocate(block, alignof(T));
  }

  /// Equal if they have the same pool and stream.
  template <typename Other>
  bool operator==(const PinnedAllocator<Other>& other) const noexcept {
    return memory_ == other.memory_;
  }
  template <typename Other>
  bool operator!=(const PinnedAllocator<Other>& other) const noexcept {
    return !(*this == other);
  }

 private:
  template <typename Other>
  friend class PinnedAllocator;

  detail::PinnedMemory memory_;
};

/// As `PinnedAllocator`, for `std::pmr` containers, which it must outlive. It is equal only to
/// itself.
class PinnedResource final : public std::pmr::memory_resource {
 public:
  explicit PinnedResource(Pool& pool = default_pool()) noexcept : memory_(pool) {}
  explicit PinnedResource(Stream stream) : memory_(default_pool(), stream) {}
  PinnedResource(Stream stream, Pool& pool) noexcept : memory_(pool, stream) {}
  /// An attachment alone is refused: pass its pool too.
  explicit PinnedResource(const Attachment& attachment) = delete;

 private:
  void* do_allocate(std::size_t bytes, std::size_t alignment) override {
    return memory_.allocate(bytes, alignment);
  }
  void do_deallocate(void* block, std::size_t /*bytes*/, std::size_t alignment) override {
    memory_.deallocate(block, alignment);
  }
  [[nodiscard]] bool do_is_equal(const memory_resource& other) const noexcept override {
    return this == &other;
  }

  detail::PinnedMemory memory_;
};

}  // namespace warmpool
