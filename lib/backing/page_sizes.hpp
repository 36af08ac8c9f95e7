#pragma once

#include <optional>

#include "heap/units.hpp"

namespace warmpool {

// The sizes of the mapped backing's pages. All are powers of two.
//
// Note [Page sizes]: a page costs the same driver calls whatever its size, so large pages make
// growth quick. But a page with one live byte can neither move nor go back, so each block that
// stands alone wastes about a page. A new page is therefore a small part of the block that it is
// made for.
struct PageSizes {
  Bytes smallest = 0;  // Every page begins at a multiple of this.
  Bytes middle = 0;
  Bytes largest = 0;

  // `capacity` is the most that the pool could hold, and `granularity` the device's smallest page.
  static PageSizes choose(Bytes capacity, Bytes granularity, std::optional<Bytes> set,
                          bool compact);

  [[nodiscard]] Bytes for_block(Bytes size) const noexcept;
};

}  // namespace warmpool
