// What an arena holds, in more detail than its Stats.
#pragma once

#include <map>
#include <vector>

#include "heap/stamp.hpp"
#include "order/identity.hpp"

namespace warmpool {

// The live blocks. Other threads go on while they are counted, but each table has the same ones.
struct Census {
  struct Count {
    Bytes bytes = 0;
    std::size_t blocks = 0;

    void add(const Count& more) noexcept {
      bytes += more.bytes;
      blocks += more.blocks;
    }
  };

  struct Block {
    Extent extent;
    LabelId label = LabelId::none;
  };

  Count all;
  std::map<Bytes, Count> by_size;       // Up to a size class, or a power of two.
  std::map<StreamId, Count> by_stream;  // StreamId::none has the streams without a slot.
  std::map<LabelId, Count> by_label;
  std::vector<Block> blocks;  // Only if asked for; in order of address.
};

// The free memory.
struct FreeMemory {
  struct OfStream {
    Bytes cached = 0;
    Bytes waiting = 0;
  };

  std::map<StreamId, OfStream> by_stream;  // As in a Census. The shared heap is no stream's.
  Bytes largest_span = 0;
};

}  // namespace warmpool
