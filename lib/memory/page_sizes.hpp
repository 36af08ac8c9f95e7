#pragma once

#include <optional>

#include "base/units.hpp"

namespace warmpool {

// The sizes of the mapped backing's pages. All are powers of two.
//
// Note [Page sizes]: a page costs the same driver calls whatever its size, so large pages make
// growth quick. But a page with one live byte can neither move nor go back, so each block that
// stands alone wastes about a page. A new page is therefore a small part of the block that it is
// made for.
//
// Note [Huge pages]: the largest pages are for huge blocks that stay, such as a model's cache.
// Split among smaller blocks, they would waste much. So once such a block is freed, the next
// smaller request replaces its pages with middle ones, and the pool makes no more huge pages.
struct PageSizes {
  static constexpr Bytes kHugeBlock = kGiB;

  Bytes smallest = 0;  // Every page begins at a multiple of this.
  Bytes middle = 0;
  Bytes largest = 0;

  // `capacity` is the most that the pool could hold, and `granularity` the device's smallest page.
  static PageSizes choose(Bytes capacity, Bytes granularity, std::optional<Bytes> set,
                          bool compact);

  [[nodiscard]] Bytes for_block(Bytes size) const noexcept;
};

}  // namespace warmpool
