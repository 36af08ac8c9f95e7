#pragma once

#include <map>
#include <mutex>

#include "preload/service/contexts.hpp"

namespace warmpool::preload::service {

// A block that the program holds.
struct Entry {
  Block block;
  Served context;
  // Null once it has been exported: it is then the driver's, to be really freed.
  detail::KindPool* kind = nullptr;
  std::uint64_t arena = 0;
  Bytes size = 0;   // Of the pool's block.
  Bytes slack = 0;  // The whole pages that it has beyond what the driver would have taken.

  // Its context has ended or been reset, whether or not a hook saw that. Or a linked copy of the
  // library has freed it.
  [[nodiscard]] bool is_stale() const;

  // Leaves the block to the driver. False unless it is a device allocation of its own.
  bool disown();

  [[nodiscard]] void* pointer() const noexcept { return pointer_to(Address{block.begin}); }
};

// The blocks that the hooks have handed out, as they were asked for.
class BlockTable {
 public:
  // Gives the block its id, unless it has one.
  void add(Entry entry);
  // Only for a block's start. Of two threads, one gets it.
  std::optional<Entry> take(CUdeviceptr address);
  std::optional<Entry> around(CUdeviceptr address);
  void forget_stale();

  // Lets `change` see the block around the address, with the lock held.
  void update(CUdeviceptr address, const std::function<void(Entry&)>& change);

 private:
  Entry* find(CUdeviceptr address);

  std::mutex mutex_;  // Comes before all of the pool's locks.
  std::map<CUdeviceptr, Entry> entries_;
  std::uint64_t next_id_ = std::uint64_t{1} << 62;  // Far above the ids that the driver counts up.
};

// Never destroyed, since static destructors call in.
BlockTable& block_table();

}  // namespace warmpool::preload::service
