#include "memory/page_sizes.hpp"

#include <algorithm>
#include <bit>

namespace warmpool {
namespace {

constexpr Bytes kSmallestPage = 2 * kMiB;
constexpr Bytes kLeastForMiddlePages = 32 * kMiB;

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

Bytes PageSizes::for_block(Bytes size) const noexcept {
  if (size >= kHugeBlock) return largest;
  return size >= kLeastForMiddlePages ? middle : smallest;
}

}  // namespace warmpool
