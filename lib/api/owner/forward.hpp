// The calls of a copy that does not own the default pools. Each does what the member of Pool or
// RawBuffer with its name does.
#pragma once

#include "api/owner/table.hpp"
#include "warmpool/buffer.hpp"

namespace warmpool::owner::forward {

// Whether the owner is new enough for this kind of memory. If not, the calls below throw for it.
bool has_kind(MemoryKind kind) noexcept;

int answer(Question question, MemoryKind kind = {}, const void* pointer = nullptr);

// As warmpool_host_share_with_children. An owner that is too old for it is logged.
void share_with_children() noexcept;

// Has the owner make the device's pool, and gives what stands for it in this copy.
std::unique_ptr<Pool> open(int device);

void* allocate(const Pool& pool, std::size_t bytes);
void* allocate(const Pool& pool, std::size_t bytes, Stream stream,
               Allocation::Manner manner = Allocation::Manner::plain);
void* allocate_aligned(const Pool& pool, std::size_t bytes, Alignment alignment,
                       std::optional<Stream> stream);
void* allocate_pinned(const Pool& pool, std::size_t bytes, unsigned flags,
                      Allocation::Manner manner = Allocation::Manner::plain);
void* allocate_managed(const Pool& pool, std::size_t bytes, Alignment alignment,
                       std::optional<Stream> prefetch_on);
void deallocate(const Pool& pool, void* block, MemoryKind kind);
void deallocate(const Pool& pool, void* block, Stream stream, MemoryKind kind);

void make_buffer(detail::RawBuffer& empty, int device, std::size_t bytes, Alignment alignment,
                 Stream stream);
void make_buffer(detail::RawBuffer& empty, int device, std::size_t bytes, detail::PinnedFlags flags,
                 Stream stream);
void make_buffer(detail::RawBuffer& empty, int device, std::size_t bytes,
                 detail::ManagedFlags flags, Stream stream);
void use_buffer(detail::RawBuffer& buffer, Stream stream, BufferCall which);

// Gives the operands as the call left them.
Operands call(const Pool& pool, Call which, Operands operands);

Attachment attach(const Pool& pool, Stream stream);
void detach(int device, Stream stream) noexcept;
void set_limit(const Pool& pool, MemoryKind kind, std::optional<Amount> limit);
void copy(const Pool& pool, bool to_device, const Copy* pieces, std::size_t count, Stream stream);
Stats stats(const Pool& pool, MemoryKind kind);
WarmUpReport warm_up(const Pool& pool, const WarmUp& plan, bool in_background = false);
std::future<WarmUpReport> warm_up_in_background(const Pool& pool, WarmUp plan);
void on_out_of_memory(const Pool& pool, OutOfMemoryCallback callback);

}  // namespace warmpool::owner::forward
