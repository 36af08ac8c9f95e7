#pragma once

#include <functional>
#include <mutex>
#include <optional>
#include <unordered_map>
#include <vector>

#include "order/identity.hpp"
#include "pool/cache/thread_cache.hpp"
#include "pool/graph/hold.hpp"
#include "pool/heaps/stream_heap.hpp"

namespace warmpool {

// What is known of a tracked block beyond its record.
struct BlockUses {
  std::vector<StreamRef> streams;  // Declared with record_use.
  // Streams that use the block too, and may be gone by its free. See Note [Unnamed frees].
  std::vector<std::shared_ptr<StreamHeap>> borrowers;
  Holds holds;
  std::shared_ptr<Capture> born_in;
  std::size_t loose_nodes_at_birth = 0;
  bool exported = false;
  bool on_huge_pages = false;
};

// A block on its way to being freed: no other thread can free it any more.
struct Seized {
  ThreadCache::Block block;
  std::optional<BlockUses> uses;
};

// The uses of an arena's tracked blocks.
class Uses {
 public:
  explicit Uses(const BlockMap& blocks) : blocks_(blocks) {}

  // Tracks the block and lets `change` see its uses. False if no live block starts there.
  [[nodiscard]] bool update(Address address, const std::function<void(BlockUses&)>& change);

  // Takes any live block, tracked or not, out of the map.
  std::optional<Seized> seize(Address address);

  // Undoes `seize`, for a free that failed.
  void restore(Seized seized);

  // The contexts, other than `own`, of the streams that are recorded for live blocks.
  std::vector<CUcontext> other_contexts(CUcontext own);

 private:
  const BlockMap& blocks_;
  // A tracked record changes only under this lock.
  std::mutex mutex_;
  std::unordered_map<Address, BlockUses> uses_;
};

}  // namespace warmpool
