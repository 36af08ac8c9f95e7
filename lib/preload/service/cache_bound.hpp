#pragma once

#include <mutex>

#include "pool/arena/arena.hpp"

namespace warmpool::preload::service {

// How much freed memory of one kind the preload keeps. A program that frees memory may need it back
// from the host, or leave it to another process. So beyond a small cache, the preload keeps only as
// much as the program has asked for again after it had gone back.
class CacheBound {
 public:
  // For the end of each free. It gives back what is past the bound.
  void enforce(Arena& arena, Patience patience);

 private:
  std::mutex mutex_;      // A leaf.
  Bytes reserved_ = 0;    // At the end of the last free.
  Bytes given_back_ = 0;  // For this bound, and not taken again since.
  Bytes earned_ = 0;
  Bytes stuck_ = 0;  // What the last shrink had to leave, as in slabs with a live block.
};

}  // namespace warmpool::preload::service
