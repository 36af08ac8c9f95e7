#pragma once

#include "api/local_pool.hpp"
#include "api/owner/table.hpp"

namespace warmpool {

inline constexpr int kMostDevices = 256;

// Makes a default pool in the copy that owns them. The library's definition is weak, and the
// preload has its own, which gives the pool an `Embedding`.
std::unique_ptr<Pool> make_owned_default_pool(int device);

// Device 0's default pool, once that device is known to be the only one. Only the copy that owns
// the pool sets this pointer, with release.
extern std::atomic<detail::LocalPool*> only_pool;

// Gives `only_pool`, with which the C calls skip every look-up. It may be null.
inline detail::LocalPool* shortcut() noexcept { return only_pool.load(std::memory_order_acquire); }

// The device of `default_pool()`.
int current_default_device();

// The device whose default pool has a live block at `pointer`; failing that, the one that can best
// say what is wrong with it.
int device_to_free_on(MemoryKind kind, const void* pointer);

inline Pool& pool_of(const void* pointer, MemoryKind kind = MemoryKind::device) {
  return default_pool(device_to_free_on(kind, pointer));
}

// Whether `pointer` is the start of a live block. Makes no pool.
bool is_owned_by_a_default_pool(MemoryKind kind, const void* pointer) noexcept;

// Whether `pointer` is anywhere in a default pool's memory. Makes no pool.
bool is_in_a_default_pool(const void* pointer) noexcept;

}  // namespace warmpool
