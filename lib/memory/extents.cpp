#include "memory/extents.hpp"

#include <algorithm>

#include "memory/intervals.hpp"

namespace warmpool {

std::vector<Extent> without(const std::vector<Extent>& all, const std::vector<Extent>& taken) {
  JoinedIntervals set;
  for (const Extent extent : all) set.add(interval_of(extent));
  for (const Extent extent : taken) set.subtract(interval_of(extent));
  std::vector<Extent> left;
  left.reserve(set.iterative_size());
  for (const Interval& interval : set) left.push_back(extent_of(interval));
  return left;
}

std::vector<Extent> parts_in(Extent where, const std::vector<Extent>& ordered) {
  std::vector<Extent> parts;
  auto each = std::partition_point(ordered.begin(), ordered.end(),
                                   [&](Extent extent) { return extent.end() <= where.begin; });
  for (; each != ordered.end() && each->begin < where.end(); ++each)
    parts.push_back(each->overlap(where));
  return parts;
}

Bytes total_size(const std::vector<Extent>& extents) noexcept {
  Bytes total = 0;
  for (const Extent extent : extents) total += extent.size;
  return total;
}

}  // namespace warmpool
