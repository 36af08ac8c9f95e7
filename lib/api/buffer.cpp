#include "warmpool/buffer.hpp"

#include "api/local_pool.hpp"
#include "api/owner/forward.hpp"
#include "api/owner/parts.hpp"
#include "base/log.hpp"
#include "pool/managed.hpp"

namespace warmpool::detail {

using owner::BufferCall;
using owner::is_foreign;
using owner::forward::make_buffer;
using owner::forward::use_buffer;

RawBuffer::RawBuffer(Pool& pool, std::size_t count, std::size_t item_bytes, Alignment alignment,
                     Stream stream)
    : RawBuffer(Parts::pool_of(pool), saturated_product(count, item_bytes), alignment, stream) {}

RawBuffer::RawBuffer(const Attachment& attachment, std::size_t count, std::size_t item_bytes,
                     Alignment alignment)
    : RawBuffer(attachment.pool_, saturated_product(count, item_bytes), alignment, attachment) {}

RawBuffer::RawBuffer(Pool& pool, std::size_t count, std::size_t item_bytes, PinnedFlags flags,
                     Stream stream)
    : RawBuffer(Parts::pool_of(pool), saturated_product(count, item_bytes), flags, stream) {}

RawBuffer::RawBuffer(const Attachment& attachment, std::size_t count, std::size_t item_bytes,
                     PinnedFlags flags)
    : RawBuffer(attachment.pool_, saturated_product(count, item_bytes), flags, attachment) {}

RawBuffer::RawBuffer(Pool& pool, std::size_t count, std::size_t item_bytes, ManagedFlags flags,
                     Stream stream)
    : RawBuffer(Parts::pool_of(pool), saturated_product(count, item_bytes), flags, stream) {}

RawBuffer::RawBuffer(const Attachment& attachment, std::size_t count, std::size_t item_bytes,
                     ManagedFlags flags)
    : RawBuffer(attachment.pool_, saturated_product(count, item_bytes), flags, attachment) {}

// The constructors that take a `LocalPool` delegate, so that the destructor frees the block if
// `set_stream` throws.
RawBuffer::RawBuffer(LocalPool* pool, std::size_t bytes, Alignment alignment, Stream stream)
    : RawBuffer() {
  if (is_foreign(pool)) [[unlikely]] {
    make_buffer(*this, owner::device_in(pool), bytes, alignment, stream);
    return;
  }
  KindPool& memory = pool->device_memory();
  adopt(memory,
        alignment.bytes <= kUnit ? memory.allocate(bytes, stream)
                                 : memory.allocate_aligned(bytes, alignment, stream),
        bytes, stream);
}

RawBuffer::RawBuffer(LocalPool* pool, std::size_t bytes, PinnedFlags flags, Stream stream)
    : RawBuffer() {
  if (is_foreign(pool)) [[unlikely]] {
    make_buffer(*this, owner::device_in(pool), bytes, flags, stream);
    return;
  }
  void* const block = pool->pools.allocate_pinned(bytes, flags.bits);
  adopt_streamless(pool->pools.pool_of(MemoryKind::pinned, block), block, bytes, stream);
}

RawBuffer::RawBuffer(LocalPool* pool, std::size_t bytes, ManagedFlags flags, Stream stream)
    : RawBuffer() {
  if (is_foreign(pool)) [[unlikely]] {
    make_buffer(*this, owner::device_in(pool), bytes, flags, stream);
    return;
  }
  void* const block = allocate_managed(pool->pools, bytes, Alignment(kUnit),
                                       flags.prefetch ? std::optional(stream) : std::nullopt);
  adopt_streamless(pool->pools[kManagedRow], block, bytes, stream);
}

void RawBuffer::adopt_streamless(KindPool& pool, void* block, std::size_t bytes, Stream stream) {
  adopt(pool, block, bytes, stream);
  // The allocation had no stream, so it did not know of a capture, whose graph must hold the block.
  if (block != nullptr && !is_idle_of_capture(stream.handle())) record_use(stream);
}

void RawBuffer::adopt(KindPool& pool, void* block, std::size_t bytes, Stream stream) {
  pool_ = &pool;
  data_ = block;
  bytes_ = bytes;
  arena_ = pool.arena_serial();
  stream_ = stream;
  set_stream(stream);
}

RawBuffer::RawBuffer(RawBuffer&& other) noexcept { swap(other); }

RawBuffer& RawBuffer::operator=(RawBuffer&& other) noexcept {
  RawBuffer old(std::move(other));
  swap(old);
  return *this;
}

RawBuffer::~RawBuffer() {
  if (data_ == nullptr) return;
  try {
    if (is_foreign(pool_)) [[unlikely]] {
      use_buffer(*this, stream_, BufferCall::destroy);
      return;
    }
    // After a reset the stream is dead, and the address may be another block's.
    if (pool_->was_reset_since(arena_)) return;
    if (origin_context_ == nullptr) {
      pool_->deallocate(data_, stream_);
    } else {
      pool_->deallocate_on(data_,
                           {stream_.handle(), origin_context_, ThreadSerial{origin_thread_}});
    }
  } catch (...) {
    log::write_current_exception(LogLevel::warn);
  }
}

void RawBuffer::set_stream(Stream stream) {
  const bool ambiguous =
      data_ != nullptr && is_default(stream.handle()) && !process::cuda_is_gone();
  if (ambiguous && is_foreign(pool_)) return use_buffer(*this, stream, BufferCall::set_stream);
  const StreamRef origin = ambiguous ? pool_->resolve(stream.handle()) : StreamRef{};
  stream_ = stream;
  origin_context_ = origin.context;
  origin_thread_ = static_cast<std::uint64_t>(origin.thread);
}

void RawBuffer::record_use(Stream stream) {
  if (data_ == nullptr) return;
  if (is_foreign(pool_)) return use_buffer(*this, stream, BufferCall::record_use);
  if (!pool_->was_reset_since(arena_)) pool_->record_use(data_, stream);
}

void* RawBuffer::release() noexcept {
  bytes_ = 0;
  return std::exchange(data_, nullptr);
}

void RawBuffer::swap(RawBuffer& other) noexcept {
  std::swap(pool_, other.pool_);
  std::swap(data_, other.data_);
  std::swap(bytes_, other.bytes_);
  std::swap(arena_, other.arena_);
  std::swap(stream_, other.stream_);
  std::swap(origin_context_, other.origin_context_);
  std::swap(origin_thread_, other.origin_thread_);
}

}  // namespace warmpool::detail
