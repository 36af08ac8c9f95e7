#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "warmpool/pool.hpp"

struct CUctx_st;

namespace warmpool {

namespace detail {

/// Marks a buffer as pinned, with cudaHostAlloc's flags.
struct PinnedFlags {
  unsigned bits = 0;
};

/// Marks a buffer as managed.
struct ManagedFlags {
  bool prefetch = false;
};

/// The untyped part of every buffer.
class WARMPOOL_API RawBuffer {
 public:
  RawBuffer() noexcept = default;
  WARMPOOL_HOT RawBuffer(Pool& pool, std::size_t count, std::size_t item_bytes, Alignment alignment,
                         Stream stream);
  WARMPOOL_HOT RawBuffer(const Attachment& attachment, std::size_t count, std::size_t item_bytes,
                         Alignment alignment);
  WARMPOOL_HOT RawBuffer(Pool& pool, std::size_t count, std::size_t item_bytes, PinnedFlags flags,
                         Stream stream);
  WARMPOOL_HOT RawBuffer(const Attachment& attachment, std::size_t count, std::size_t item_bytes,
                         PinnedFlags flags);
  RawBuffer(Pool& pool, std::size_t count, std::size_t item_bytes, ManagedFlags flags,
            Stream stream);
  RawBuffer(const Attachment& attachment, std::size_t count, std::size_t item_bytes,
            ManagedFlags flags);
  WARMPOOL_HOT RawBuffer(RawBuffer&& other) noexcept;
  WARMPOOL_HOT RawBuffer& operator=(RawBuffer&& other) noexcept;
  RawBuffer(const RawBuffer&) = delete;
  RawBuffer& operator=(const RawBuffer&) = delete;
  WARMPOOL_HOT ~RawBuffer();

  [[nodiscard]] void* data() const noexcept { return data_; }
  [[nodiscard]] std::size_t bytes() const noexcept { return bytes_; }
  [[nodiscard]] Stream stream() const noexcept { return stream_; }
  WARMPOOL_HOT void set_stream(Stream stream);
  WARMPOOL_HOT void record_use(Stream stream);
  WARMPOOL_HOT void* release() noexcept;

 private:
  friend class Parts;
  RawBuffer(LocalPool* pool, std::size_t bytes, Alignment alignment, Stream stream);
  RawBuffer(LocalPool* pool, std::size_t bytes, PinnedFlags flags, Stream stream);
  RawBuffer(LocalPool* pool, std::size_t bytes, ManagedFlags flags, Stream stream);
  void adopt(KindPool& pool, void* block, std::size_t bytes, Stream stream);
  void adopt_streamless(KindPool& pool, void* block, std::size_t bytes, Stream stream);
  void swap(RawBuffer& other) noexcept;

  // The low bit is set when the pool belongs to another copy of the library.
  KindPool* pool_ = nullptr;
  void* data_ = nullptr;
  std::size_t bytes_ = 0;
  std::uint64_t arena_ = 0;  // Tells whether the device has been reset since the allocation.
  Stream stream_{nullptr, false};
  // The thread and context in which a default stream was given. Its handle means a different stream
  // on any other thread or device.
  std::uint64_t origin_thread_ = 0;
  CUctx_st* origin_context_ = nullptr;
};

/// What all buffers share.
template <typename T>
class TypedBuffer {
  static_assert(std::is_trivially_destructible_v<T>, "a buffer runs no destructors");

 public:
  [[nodiscard]] T* data() noexcept { return static_cast<T*>(raw_.data()); }
  [[nodiscard]] const T* data() const noexcept { return static_cast<const T*>(raw_.data()); }
  [[nodiscard]] std::size_t size() const noexcept { return raw_.bytes() / sizeof(T); }
  [[nodiscard]] std::size_t size_bytes() const noexcept { return raw_.bytes(); }
  [[nodiscard]] bool empty() const noexcept { return raw_.bytes() == 0; }
  [[nodiscard]] CUstream_st* stream() const noexcept { return raw_.stream().handle(); }

  /// Changes the stream that the buffer is freed on. The caller orders the new stream after the
  /// old.
  void set_stream(Stream stream) { raw_.set_stream(stream); }

  /// See `Pool::record_use`.
  void record_use(Stream stream) { raw_.record_use(stream); }

  /// Leaves the buffer empty and hands the block to the caller, who frees it with its pool.
  [[nodiscard]] T* release() noexcept { return static_cast<T*>(raw_.release()); }

 protected:
  TypedBuffer() noexcept = default;
  template <typename Source, typename... Rest>
  TypedBuffer(Source& source, std::size_t count, Rest... rest)
      : raw_(source, count, sizeof(T), rest...) {}

 private:
  RawBuffer raw_;
};

/// A buffer that the host can use.
template <typename T>
class HostBuffer : public TypedBuffer<T> {
  static_assert(alignof(T) <= 512, "pinned and managed buffers are aligned to 512 bytes");

 public:
  [[nodiscard]] T& operator[](std::size_t index) noexcept { return this->data()[index]; }
  [[nodiscard]] const T& operator[](std::size_t index) const noexcept {
    return this->data()[index];
  }
  [[nodiscard]] T* begin() noexcept { return this->data(); }
  [[nodiscard]] T* end() noexcept { return this->data() + this->size(); }
  [[nodiscard]] const T* begin() const noexcept { return this->data(); }
  [[nodiscard]] const T* end() const noexcept { return this->data() + this->size(); }

 protected:
  using TypedBuffer<T>::TypedBuffer;
};

}  // namespace detail

/// Uninitialised device memory for `count` items, freed on its stream when it is destroyed. The
/// stream must outlive the buffer. It can be moved, also to another thread, but not copied.
template <typename T>
class Buffer : public detail::TypedBuffer<T> {
 public:
  Buffer() noexcept = default;
  /// From the current device's default pool.
  Buffer(std::size_t count, Stream stream) : Buffer(count, stream, default_pool()) {}
  Buffer(std::size_t count, Stream stream, Pool& pool)
      : detail::TypedBuffer<T>(pool, count, Alignment(alignof(T)), stream) {}
  /// From the pool that made the attachment.
  Buffer(std::size_t count, const Attachment& attachment)
      : detail::TypedBuffer<T>(attachment, count, Alignment(alignof(T))) {}
};

/// As `Buffer`, in pinned host memory, with cudaHostAlloc's flags. It may be destroyed while its
/// stream still copies from or to it.
template <typename T>
class PinnedBuffer : public detail::HostBuffer<T> {
 public:
  PinnedBuffer() noexcept = default;
  PinnedBuffer(std::size_t count, Stream stream, unsigned flags = 0)
      : PinnedBuffer(count, stream, default_pool(), flags) {}
  PinnedBuffer(std::size_t count, Stream stream, Pool& pool, unsigned flags = 0)
      : detail::HostBuffer<T>(pool, count, detail::PinnedFlags{flags}, stream) {}
  PinnedBuffer(std::size_t count, const Attachment& attachment, unsigned flags = 0)
      : detail::HostBuffer<T>(attachment, count, detail::PinnedFlags{flags}) {}
};

/// As `Buffer`, in managed memory, which the host may use at once. It may be destroyed while its
/// stream still uses it.
template <typename T>
class ManagedBuffer : public detail::HostBuffer<T> {
 public:
  ManagedBuffer() noexcept = default;
  ManagedBuffer(std::size_t count, Stream stream, Pool& pool = default_pool())
      : detail::HostBuffer<T>(pool, count, detail::ManagedFlags{}, stream) {}
  /// The buffer is freed on the stream that prefetches it.
  ManagedBuffer(std::size_t count, PrefetchOn prefetch, Pool& pool = default_pool())
      : detail::HostBuffer<T>(pool, count, detail::ManagedFlags{true}, prefetch.stream) {}
  ManagedBuffer(std::size_t count, const Attachment& attachment)
      : detail::HostBuffer<T>(attachment, count, detail::ManagedFlags{}) {}
};

}  // namespace warmpool
