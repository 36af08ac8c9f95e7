#pragma once

#include <map>
#include <unordered_map>
#include <vector>

#include "pool/heaps/stream_heap.hpp"

namespace warmpool {

// Freed blocks that several streams used, each waiting for a point on all of them. The shared
// heap's lock guards it.
class PendingBlocks {
 public:
  void add(Extent block, std::vector<StreamPoint> points);

  // Moves the blocks whose points have all finished to `shared`.
  void collect(ZoneHeaps& shared);

  // As `collect`, by what is known already. Asks the driver nothing.
  void collect_known(ZoneHeaps& shared);

  [[nodiscard]] Bytes bytes() const noexcept { return bytes_; }
  [[nodiscard]] bool empty() const noexcept { return queues_.empty(); }
  void list(std::vector<Extent>& extents) const;

 private:
  struct Entry {
    Extent block;
    std::vector<StreamPoint> points;
  };

  void collect(ZoneHeaps& shared, bool poll);

  Bytes bytes_ = 0;
  // A block is queued on its last point only, so a slow stream's backlog is never walked.
  std::unordered_map<const StreamHeap*, std::multimap<Epoch, Entry>> queues_;
};

}  // namespace warmpool
