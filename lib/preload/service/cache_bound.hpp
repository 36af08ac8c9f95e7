#pragma once

#include <mutex>

#include "pool/arena/arena.hpp"
#include "preload/cache_policy.hpp"

namespace warmpool::preload::service {

// Keeps one kind of a context's freed memory to its `Allowance`. The pool's own figures come from a
// walk of all threads, so this counts the hooks' live bytes itself, and asks only when it must.
class CacheBound {
 public:
  // For each block that the hooks hand out, and for each that leaves the program's hands.
  // `slack` is the part of `bytes` that the request did not need.
  void add_live(const Arena& arena, Bytes bytes, Bytes slack);
  void remove_live(const Arena& arena, Bytes bytes, Bytes slack);

  // The request for a whole device block; see cache_policy.hpp.
  Request request_for(const Arena& arena, Bytes bytes, bool may_have_slack);

  // For the end of each free. It gives back what is past the allowance, the oldest first.
  void enforce(Arena& arena, Patience patience);

 private:
  struct Counts {
    std::uint64_t arena = 0;  // A reset starts the counts afresh.
    Allowance allowance;
    Bytes live = 0;
    Bytes slack = 0;  // Of the live blocks.
    Bytes peak = 0;
    Bytes peak_without_slack = 0;
    // What could not go back at the last look, beside `live`: a linked copy's blocks, what graphs
    // hold, and the rest of slabs that have a live block.
    Bytes fixed = 0;
    unsigned frees_since_look = 0;
  };

  // The caller holds the mutex.
  Counts& counts_of(const Arena& arena);

  std::mutex mutex_;  // A leaf.
  Counts counts_;
};

}  // namespace warmpool::preload::service
