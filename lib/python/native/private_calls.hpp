// The calls of the default pools that only bindings have.
#pragma once

#include "api/owner/crossing.hpp"
#include "api/owner/election.hpp"

namespace warmpool::python {

inline std::uint64_t ask_about(const Pool& pool, owner::Call call, void* block, bool pinned) {
  owner::Operands operands{.kind = pinned ? MemoryKind::pinned : MemoryKind::device,
                           .pointer = block};
  owner::ask(owner::table().call, pool.device(), call, &operands);
  return operands.number;
}

// Frees a default pool's block whose streams are unknown or may be gone. It does not wait: the
// block is reused after the pool's next wait for the device.
inline void deallocate_behind_all(const Pool& pool, void* block, bool pinned) {
  ask_about(pool, owner::Call::deallocate_behind_all, block, pinned);
}

// A number that changes when a device reset frees the block. Another block may then have the same
// address.
inline std::uint64_t life_of_memory(const Pool& pool, void* block, bool pinned) {
  return ask_about(pool, owner::Call::life_of_memory, block, pinned);
}

}  // namespace warmpool::python
