#pragma once

#include <memory>

#include "api/owner/table.hpp"
#include "warmpool/buffer.hpp"

namespace warmpool::owner {

// A pointer to another copy's pool has its low bit set, and is never followed. That costs the
// owner's fast path one test, and the public types no field.
inline constexpr std::uintptr_t kForeign = 1;

inline bool is_foreign(const void* pool) noexcept {
  return (reinterpret_cast<std::uintptr_t>(pool) & kForeign) != 0;
}

// In a Pool or an Attachment such a pointer holds the device, by which the owner knows the pool.
inline detail::LocalPool* foreign_pool(int device) noexcept {
  return reinterpret_cast<detail::LocalPool*>(static_cast<std::uintptr_t>(device) << 1 | kForeign);
}

inline int device_in(const detail::LocalPool* foreign) noexcept {
  return static_cast<int>(reinterpret_cast<std::uintptr_t>(foreign) >> 1);
}

}  // namespace warmpool::owner

namespace warmpool::detail {

// Takes the public types apart for the way to another copy, and puts them together again.
class Parts {
 public:
  static LocalPool* pool_of(const Pool& pool) noexcept { return pool.pool_; }

  static std::unique_ptr<Pool> forwarding_pool(int device) {
    return std::unique_ptr<Pool>(new Pool(owner::foreign_pool(device), nullptr));
  }

  static Attachment attachment(const Pool& pool, Stream stream) noexcept {
    return {pool.pool_, stream};
  }

  static owner::PlainStream plain(Stream stream) noexcept { return {stream.handle_, stream.id_}; }

  static Stream stream(owner::PlainStream plain) noexcept {
    Stream stream(plain.handle, false);
    stream.id_ = plain.id;
    return stream;
  }

  static owner::PlainBuffer plain(const RawBuffer& buffer) noexcept {
    return {.data = buffer.data_,
            .bytes = buffer.bytes_,
            .stream = plain(buffer.stream_),
            .pool = reinterpret_cast<std::uintptr_t>(buffer.pool_) | owner::kForeign,
            .arena = buffer.arena_,
            .origin_thread = buffer.origin_thread_,
            .origin_context = buffer.origin_context_};
  }

  static void fill(RawBuffer& buffer, const owner::PlainBuffer& plain) noexcept {
    buffer.data_ = plain.data;
    buffer.bytes_ = plain.bytes;
    buffer.stream_ = stream(plain.stream);
    buffer.pool_ = reinterpret_cast<KindPool*>(plain.pool);
    buffer.arena_ = plain.arena;
    buffer.origin_thread_ = plain.origin_thread;
    buffer.origin_context_ = static_cast<CUctx_st*>(plain.origin_context);
  }
};

}  // namespace warmpool::detail
