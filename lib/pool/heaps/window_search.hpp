// Finds a run of adjacent free spans and vacant addresses for a block that no one span holds. It
// looks only around the largest of each, so its cost does not grow with the number of spans.
#pragma once

#include <vector>

#include "heap/span_heap.hpp"
#include "heap/window.hpp"
#include "memory/address_space.hpp"

namespace warmpool {

// The pieces of a window, taken out of their heaps.
struct Claim {
  std::vector<Span> spans;
  std::vector<Extent> vacant;  // Whole steps of the search.
};

// The caller holds the locks of all that it is given.
class WindowSearch {
 public:
  // Each may be null. The vacant addresses are on the `side` of `space`.
  struct Sources {
    SpanHeap* own = nullptr;
    SpanHeap* shared = nullptr;
    const AddressSpace* space = nullptr;
    Side side = Side::large;
  };

  // Vacant addresses are filled in multiples of `step`.
  WindowSearch(const Sources& sources, Bytes size, Bytes step);

  // The window's extent is empty if no place was found.
  [[nodiscard]] const Window& window() const noexcept { return window_; }

  // Leaves it to the caller to occupy the vacant addresses.
  Claim claim();

 private:
  enum class Direction { down, up };

  void add_with_neighbours(const Piece& seed);
  [[nodiscard]] Piece beside(Extent extent, Direction direction) const;

  Sources sources_;
  Bytes size_;
  Bytes step_;
  std::vector<Piece> pieces_;
  Window window_;
};

}  // namespace warmpool
