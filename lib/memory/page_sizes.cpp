#include "memory/page_sizes.hpp"

#include <algorithm>
#include <bit>

namespace warmpool {
namespace {

constexpr Bytes kSmallestPage = 2 * kMiB;
constexpr Bytes kLeastForMiddlePages = 32 * kMiB;

constexpr Bytes kLongestStride = 128 * kMiB;
constexpr Bytes kStridesOfCapacity = 256;
constexpr Bytes kStridesOfRegion = 16;

}  // namespace

PageSizes PageSizes::choose(Bytes capacity, Bytes granularity, std::optional<Bytes> set,
                            bool compact) {
  const Bytes least = std::max(kSmallestPage, granularity);
  const auto up_to = [&](Bytes most) {
    return std::max(std::min(std::bit_floor(capacity / 1024), most), least);
  };
  // `compact` moves pages all the time, and a page of one size fits every place.
  if (set || compact) {
    const Bytes page = set ? std::max(*set, granularity) : up_to(4 * kMiB);
    return {page, page, page};
  }
  return {least, up_to(8 * kMiB), up_to(32 * kMiB)};
}

// No page is larger than the middle size, so none counts as huge.
PageSizes PageSizes::choose_for_region(Bytes capacity, Bytes granularity,
                                       std::optional<Bytes> set) {
  const PageSizes plain = choose(capacity, granularity, set, false);
  if (set) return plain;
  const Bytes longest = std::min(std::bit_floor(capacity / kStridesOfCapacity), kLongestStride);
  const Bytes most = 2 * std::max(longest, plain.smallest);
  return {plain.smallest, most, most};
}

Bytes PageSizes::stride(Bytes total) const noexcept {
  return std::max(std::min(std::bit_floor(total / kStridesOfRegion), largest / 2), smallest);
}

Bytes PageSizes::in_region(Bytes hole, Bytes total) const noexcept {
  return hole < 2 * stride(total) ? hole : stride(total);
}

Bytes PageSizes::for_block(Bytes size) const noexcept {
  if (size >= kHugeBlock) return largest;
  return size >= kLeastForMiddlePages ? middle : smallest;
}

}  // namespace warmpool
