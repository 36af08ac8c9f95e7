#pragma once

#include "api/local_pool.hpp"
#include "api/owner/table.hpp"

namespace warmpool {

inline constexpr int kMostDevices = 256;

// What makes a default pool in place of `Pool(device)`; the preload sets it before the first use.
// Relaxed would do: it guards no data.
extern std::atomic<std::unique_ptr<Pool> (*)(int device)> default_pool_maker;

// The first device's pool, once it is known to be the only device, and only in the copy that owns
// it. Set with release.
extern std::atomic<detail::LocalPool*> only_pool;

// The C calls' way past every look-up; null if there is none.
inline detail::LocalPool* shortcut() noexcept { return only_pool.load(std::memory_order_acquire); }

// The device of `default_pool()`.
int current_default_device();

// The device whose default pool has a live block at `pointer`; failing that, the one that can best
// say what is wrong with it.
int device_to_free_on(owner::Kind kind, const void* pointer);

inline Pool& pool_of(const void* pointer) {
  return default_pool(device_to_free_on(owner::Kind::device, pointer));
}

inline Pool& pinned_pool_of(const void* pointer) {
  return default_pool(device_to_free_on(owner::Kind::pinned, pointer));
}

// Whether `pointer` is the start of a live block. Makes no pool.
bool is_owned_by_a_default_pool(owner::Kind kind, const void* pointer) noexcept;

// Whether `pointer` is anywhere in their memory. Makes no pool.
bool is_in_a_default_pool(const void* pointer) noexcept;

}  // namespace warmpool
