// Extents as Boost.ICL's intervals. ICL is slow to compile, so only source files include this.
#pragma once

#include <boost/icl/interval_set.hpp>
#include <boost/icl/separate_interval_set.hpp>

#include "base/units.hpp"

namespace warmpool {

using Interval = boost::icl::right_open_interval<std::uint64_t>;

// Intervals that touch are joined in `JoinedIntervals`, and stay apart in `SeparateIntervals`.
using JoinedIntervals = boost::icl::interval_set<std::uint64_t, std::less, Interval>;
using SeparateIntervals = boost::icl::separate_interval_set<std::uint64_t, std::less, Interval>;

inline Interval interval_of(Extent extent) { return {number(extent.begin), number(extent.end())}; }

inline Extent extent_of(const Interval& interval) {
  return Extent::between(Address{interval.lower()}, Address{interval.upper()});
}

}  // namespace warmpool
