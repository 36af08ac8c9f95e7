#pragma once

#include <optional>

#include "base/units.hpp"

namespace warmpool {

// The sizes of the mapped backing's pages. All are powers of two, except in a region.
//
// Note [Page sizes]: a page costs the same driver calls whatever its size, so large pages make
// growth quick. But a page with one live byte can neither move nor go back, so each block that
// stands alone wastes about a page. A new page is therefore a small part of the block that it is
// made for.
//
// Note [Huge pages]: the largest pages are for huge blocks that stay, such as a model's cache.
// Split among smaller blocks, they would waste much. So once such a block is freed, the next
// smaller request replaces its pages with middle ones, and the pool makes no more huge pages.
//
// Note [Pages of a region]: a pause and a resume cost four driver calls for each page, however
// small the blocks on it are. So a region's pages follow the size of the region. It grows by at
// least a *stride*, a 16th to a 32nd of what it holds, and a new page has one to two strides.
struct PageSizes {
  static constexpr Bytes kHugeBlock = kGiB;

  Bytes smallest = 0;  // Every page begins at a multiple of this.
  Bytes middle = 0;
  Bytes largest = 0;

  // `capacity` is the most that the pool could hold, and `granularity` the device's smallest page.
  static PageSizes choose(Bytes capacity, Bytes granularity, std::optional<Bytes> set,
                          bool compact);

  static PageSizes choose_for_region(Bytes capacity, Bytes granularity, std::optional<Bytes> set);

  [[nodiscard]] Bytes for_block(Bytes size) const noexcept;

  // For a region that holds `total`. `in_region` gives the first page of a hole.
  [[nodiscard]] Bytes stride(Bytes total) const noexcept;
  [[nodiscard]] Bytes in_region(Bytes hole, Bytes total) const noexcept;
};

}  // namespace warmpool
