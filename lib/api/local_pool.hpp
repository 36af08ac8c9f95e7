#pragma once

#include "inspect/inspector.hpp"
#include "pool/pinned_pool.hpp"
#include "transfer/stager.hpp"
#include "warm/warmer.hpp"
#include "warmpool/pool.hpp"

namespace warmpool::detail {

// What a Pool is: all that serves one device.
class LocalPool {
 public:
  static LocalPool* create(std::optional<int> device, const Settings& settings);

  // Returns what the Pool should point to from now on: static destructors may still free.
  static LocalPool* destroy(LocalPool* pool) noexcept;

  // Not for a default pool that another copy owns.
  static LocalPool& of(const Pool& pool) noexcept { return *pool.pool_; }

  // For a device or pinned block.
  KindPool& kind_of(const void* block) {
    return pinned.owns(block) ? pinned.kind_of(block) : memory;
  }

  std::array<KindPool*, 3> kinds() noexcept {
    return {&memory, &pinned.plain(), &pinned.write_combined()};
  }

  Attachment attach(Stream stream) { return {this, memory.attach(stream)}; }
  void detach(Stream stream) noexcept;

  KindPool memory;
  PinnedPool pinned;
  Stager stager;
  Warmer warmer;
  inspect::Inspector inspector;
  const Settings made_with;

 private:
  LocalPool(std::optional<int> device, const Settings& settings);

  // Returns whether a block or an attachment that names this pool may still exist.
  bool close() noexcept;

  LocalPool* next_remnant_ = nullptr;
};

// The product, or else a size that is refused.
inline Bytes saturated_product(std::size_t count, Bytes each) noexcept {
  Bytes bytes = 0;
  return __builtin_mul_overflow(count, each, &bytes) ? SIZE_MAX : bytes;
}

}  // namespace warmpool::detail
