// The device memory that the program has from the driver, and not from a pool. It is kept only
// under a limit: without one each call here costs a branch.
#pragma once

#include <cuda.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <utility>

#include "preload/quota/quotas.hpp"

namespace warmpool::preload::ledger {

// Bytes that count against a quota for as long as this exists.
class Charge {
 public:
  // The quota has counted them already.
  Charge(Quota& quota, Bytes bytes) noexcept : quota_(quota), bytes_(bytes) {}
  Charge(const Charge&) = delete;
  Charge& operator=(const Charge&) = delete;
  ~Charge() { quota_.remove(bytes_); }

 private:
  Quota& quota_;
  Bytes bytes_;
};

// Counts memory that the program has already, even past the limit. Null without a limit.
std::shared_ptr<Charge> charge_for_held(int device, Bytes bytes);

// What the program names memory by. The handles and the mappings of cuMemCreate's memory share one
// charge, which so ends with the last of them.
enum class Sort { block, array, handle, mapping };

struct Key {
  Sort sort;
  std::uint64_t name;

  bool operator<(const Key& other) const {
    return std::pair(sort, name) < std::pair(other.sort, other.name);
  }
};

struct Item {
  std::shared_ptr<Charge> charge{};  // Null for a block that its `pool` is charged for.
  Bytes bytes = 0;
  CUcontext context = nullptr;  // Null if the memory outlasts every context.
  CUmemoryPool pool = nullptr;
};

void add(Key key, Item item);

using Call = std::function<CUresult()>;

// Makes the call if the bytes fit, and notes the memory under the key that `key` then gives.
// Without a device, the memory is the current context's.
CUresult allocate_counted(std::optional<int> device, Bytes bytes, const Call& call,
                          const std::function<Key()>& key);
// Makes a call that ends one item under `first`, or every mapping that begins in `span` bytes.
CUresult release_counted(Key first, Bytes span, const Call& call);

// The driver's rounding of a block or an array.
Bytes rounded(Bytes bytes) noexcept;

// `bytes` is asked only under a limit.
template <typename Size, typename Allocate>
CUresult allocate_block(const CUdeviceptr* address, Size bytes, Allocate call) {
  if (!quota::applies() || address == nullptr) return call();
  return allocate_counted(std::nullopt, rounded(bytes()), call, [&] {
    return Key{Sort::block, *address};
  });
}

template <typename Release>
CUresult release(Key key, Release call, Bytes span = 1) {
  return quota::applies() ? release_counted(key, span, call) : call();
}

void note_mapping(CUmemGenericAllocationHandle handle, CUdeviceptr address, Bytes bytes);
void note_retained(CUmemGenericAllocationHandle handle, CUdeviceptr address);

// The pool is being destroyed, and its live blocks outlast it.
void charge_blocks_of(CUmemoryPool pool, int device);

void note_context_end(CUcontext context);

}  // namespace warmpool::preload::ledger
