#include "memory/ranges.hpp"

#include <array>

#include "memory/intervals.hpp"

namespace warmpool {

struct Ranges::Set {
  SeparateIntervals ranges;
};

Ranges::Ranges(const Journal& journal) : journal_(journal), set_(std::make_unique<Set>()) {}

Ranges::~Ranges() = default;

void Ranges::add(Extent range) {
  const std::lock_guard lock(mutex_);
  set_->ranges.add(interval_of(range));
  journal_.reserved(range);
}

void Ranges::remove(Extent where) {
  if (!where) return;
  const std::lock_guard lock(mutex_);
  const auto [first, last] = set_->ranges.equal_range(interval_of(where));
  for (auto range = first; range != last; ++range) {
    journal_.released(extent_of(*range).overlap(where));
  }
  set_->ranges.subtract(interval_of(where));
}

std::vector<Extent> Ranges::list() const {
  std::vector<Extent> all;
  std::array<Extent, 256> some;
  for (std::size_t count = some.size(); count == some.size();) {
    count = 0;
    const Address from = all.empty() ? Address::null : all.back().end();
    {
      const std::lock_guard lock(mutex_);
      for (auto range = set_->ranges.lower_bound(interval_of({from, 1}));
           range != set_->ranges.end() && count < some.size(); ++range) {
        // A range that was added since the last batch may overlap one that is listed already.
        if (range->lower() >= number(from)) some[count++] = extent_of(*range);
      }
    }
    all.insert(all.end(), some.data(), some.data() + count);
  }
  return all;
}

}  // namespace warmpool
