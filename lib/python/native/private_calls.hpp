// The calls of the default pools that only bindings have.
#pragma once

#include "api/owner/crossing.hpp"
#include "api/owner/election.hpp"
#include "api/owner/parts.hpp"
#include "order/identity.hpp"

namespace warmpool::python {

inline std::uint64_t ask_about(const Pool& pool, owner::Call call, void* block, bool pinned,
                               owner::KnownUsers users = {}) {
  owner::Operands operands{.kind = pinned ? MemoryKind::pinned : MemoryKind::device,
                           .pointer = block,
                           .number = static_cast<std::uint64_t>(users)};
  owner::ask(owner::table().call, pool.device(), call, &operands);
  return operands.number;
}

// Frees a default pool's block whose streams are unknown or may be gone. It does not wait: the
// block is reused after the pool's next wait for the device.
inline void deallocate_behind_all(const Pool& pool, void* block, bool pinned) {
  ask_about(pool, owner::Call::deallocate_behind_all, block, pinned);
}

// Frees a block on the stream that allocated it, without using that stream's handle, which may be
// dead. The same stream can reuse the block at once.
inline void deallocate_on_own_stream(const Pool& pool, void* block, bool pinned) {
  ask_about(pool, owner::Call::deallocate_behind_all, block, pinned, owner::KnownUsers::own_stream);
}

// Frees a block that only the streams given to `record_use` have used.
inline void deallocate_behind_recorded(const Pool& pool, void* block, bool pinned) {
  ask_about(pool, owner::Call::deallocate_behind_all, block, pinned, owner::KnownUsers::nobody);
}

// From now on, a repeated sequence of calls gets the same device addresses each time.
inline void repeat_addresses(const Pool& pool) {
  ask_about(pool, owner::Call::repeat_addresses, nullptr, false);
}

// Declares that a stream uses a device block. The stream may be destroyed before the free.
inline void lend_to(const Pool& pool, void* block, CUstream_st* stream) {
  owner::Operands operands{.pointer = block, .stream = detail::Parts::plain(Stream(stream))};
  owner::ask(owner::table().call, pool.device(), owner::Call::lend, &operands);
}

// Tells apart the streams that have had one handle in turn. Ask it only once the pool has
// allocated. Gives `none` for a stream that is capturing.
inline StreamId id_of(CUstream_st* stream) noexcept {
  owner::StreamQuestion question{.handle = stream};
  owner::ask_if_known(owner::table(), owner::Question::identify_stream, &question);
  return StreamId{question.id};
}

// A number that changes when a device reset frees the block. Another block may then have the same
// address.
inline std::uint64_t life_of_memory(const Pool& pool, void* block, bool pinned) {
  return ask_about(pool, owner::Call::life_of_memory, block, pinned);
}

}  // namespace warmpool::python
