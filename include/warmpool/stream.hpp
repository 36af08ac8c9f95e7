#pragma once

#include <cstdint>

#include "warmpool/export.h"

namespace warmpool {

namespace detail {
struct AttachedId;
class LocalPool;
class KindPool;
class Parts;
class RawBuffer;
inline constexpr std::uint64_t kUnknownStreamId = ~std::uint64_t{0};
}  // namespace detail

/// A stream as an argument. It converts from a `cudaStream_t`, a `CUstream` or an `Attachment`,
/// and owns nothing.
class Stream {
 public:
  /// Stream 0 becomes the per-thread default stream in files compiled that way. The choice is a
  /// default argument so that it is made in the caller's file.
  Stream(CUstream_st* handle,  // NOLINT(google-explicit-constructor)
         bool zero_is_per_thread = WARMPOOL_PER_THREAD_DEFAULT_STREAM != 0) noexcept
      : handle_(handle == nullptr && zero_is_per_thread
                    ? reinterpret_cast<CUstream_st*>(2)  // NOLINT(performance-no-int-to-ptr)
                    : handle) {}

  [[nodiscard]] CUstream_st* handle() const noexcept { return handle_; }

 private:
  friend struct detail::AttachedId;
  friend class detail::Parts;

  CUstream_st* handle_;
  std::uint64_t id_ = detail::kUnknownStreamId;  // Known for attached streams only.
};

/// A promise that a stream stays alive, which saves one driver call in each pool call. Made by
/// `Pool::attach`; pass it wherever a `Stream` is taken, from any thread. Destroy it before the
/// stream. A device reset ends it.
class WARMPOOL_API Attachment {
 public:
  Attachment(Attachment&& other) noexcept;
  Attachment& operator=(Attachment&& other) noexcept;
  Attachment(const Attachment&) = delete;
  Attachment& operator=(const Attachment&) = delete;
  /// Fences what was freed on the stream, so that other streams can have it, unless a capture or a
  /// wait for the device is in the way. Never waits.
  ~Attachment();

  operator Stream() const noexcept { return stream_; }  // NOLINT(google-explicit-constructor)
  [[nodiscard]] CUstream_st* handle() const noexcept { return stream_.handle(); }

 private:
  friend class detail::LocalPool;
  friend class detail::Parts;
  friend class detail::RawBuffer;
  Attachment(detail::LocalPool* pool, Stream stream) noexcept : pool_(pool), stream_(stream) {}

  detail::LocalPool* pool_;
  Stream stream_;
  bool owning_ = true;
};

}  // namespace warmpool
