#pragma once

#include <vector>

#include "base/units.hpp"

namespace warmpool {

// A run of addresses that a new block could cover.
struct Piece {
  // `own` is free on the stream, `shared` is free for all streams, and `vacant` has no pages.
  enum class Kind { own, shared, vacant };

  Extent extent;
  Kind kind = Kind::own;
};

struct Window {
  Extent extent;     // Empty if there is none.
  Bytes vacant = 0;  // The vacant bytes of the whole pages that `extent` touches.
};

// Where `size` bytes fit over adjacent pieces with the fewest vacant pages, and of equal places
// the lowest. Sorts the pieces and drops repeated ones. Vacant pieces are made of whole pages.
Window cheapest_window(std::vector<Piece>& pieces, Bytes size, Bytes page);

}  // namespace warmpool
