// Note [Inheritance]: a forked child shares the blocks that it would have had from cudaHostAlloc,
// and no others. Slabs are withheld from children. Around a fork, the pages of the live blocks are
// let through, and the child gets a hold on those blocks as a graph does. So a block that the
// parent frees is not used again while the child can read it.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include "memory/child.hpp"
#include "pool/arena/uses.hpp"
#include "pool/backing/backing_store.hpp"
#include "pool/graph/graph_memory.hpp"

namespace warmpool {

// What forked children have of one arena's host memory.
class Inheritance {
 public:
  Inheritance(const BlockMap& blocks, Uses& uses, GraphMemory& held, BackingStore& backing);
  Inheritance(const Inheritance&) = delete;
  Inheritance& operator=(const Inheritance&) = delete;
  ~Inheritance() { close(); }

  // Later children get nothing. Call it before the memory goes.
  void close() noexcept;

  // Ends the holds of the children that have ended. Quick if there are no children.
  void collect();

 private:
  struct Heir {
    std::shared_ptr<Child> child;
    std::shared_ptr<Capture> holder;
  };

  static void before_fork() noexcept;
  static void after_fork_in_parent() noexcept;
  void pass_on(std::shared_ptr<Child>& child);

  const BlockMap& blocks_;
  Uses& uses_;
  GraphMemory& held_;
  BackingStore& backing_;

  std::mutex mutex_;  // This mutex comes before `GraphMemory`'s.
  std::vector<Heir> heirs_;
  std::atomic<bool> has_heirs_ = false;  // Written under the mutex; it guards no data.
};

}  // namespace warmpool
