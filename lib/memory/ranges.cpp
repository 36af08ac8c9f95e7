#include "memory/ranges.hpp"

#include <array>

namespace warmpool {

void Ranges::add(Extent range) {
  const std::lock_guard lock(mutex_);
  ranges_.emplace(range.begin, range.size);
  journal_.reserved(range);
}

void Ranges::remove(Extent where) {
  const std::lock_guard lock(mutex_);
  auto next = ranges_.upper_bound(where.begin);
  if (next != ranges_.begin()) --next;
  while (next != ranges_.end() && next->first < where.end()) {
    const Extent range{next->first, next->second};
    const Extent part = range.overlap(where);
    if (!part) {
      ++next;
      continue;
    }
    next = ranges_.erase(next);
    for (const Extent rest :
         {Extent::between(range.begin, part.begin), Extent::between(part.end(), range.end())}) {
      if (rest) ranges_.emplace(rest.begin, rest.size);
    }
    journal_.released(part);
  }
}

std::vector<Extent> Ranges::list() const {
  std::vector<Extent> all;
  std::array<Extent, 256> some;
  for (std::size_t count = some.size(); count == some.size();) {
    count = 0;
    {
      const std::lock_guard lock(mutex_);
      for (auto range = ranges_.lower_bound(all.empty() ? Address::null : all.back().end());
           range != ranges_.end() && count < some.size(); ++range) {
        some[count++] = {range->first, range->second};
      }
    }
    all.insert(all.end(), some.data(), some.data() + count);
  }
  return all;
}

}  // namespace warmpool
