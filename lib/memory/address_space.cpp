#include "memory/address_space.hpp"

#include <sys/resource.h>

#include <algorithm>
#include <set>

#include "driver/driver.hpp"
#include "memory/intervals.hpp"

namespace warmpool {
namespace {

// Under `ulimit -v`, reserved addresses count against the program's own allocations.
bool would_crowd_the_program(Bytes size) {
  rlimit limit{};
  return getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY &&
         size > limit.rlim_cur / 4;
}

}  // namespace

// One side's vacant addresses, with an index by size so that the largest gaps need no search.
class AddressSpace::Gaps {
 public:
  void add(Extent pages) {
    const Extent below = around(pages.begin - 1);
    const Extent above = around(pages.end());
    by_address_.add(interval_of(pages));
    unindex(below);
    unindex(above);
    index({pages.begin - below.size, below.size + pages.size + above.size});
  }

  // `pages` lie in one gap.
  void remove(Extent pages) {
    const Extent gap = around(pages.begin);
    unindex(gap);
    by_address_.subtract(interval_of(pages));
    index(Extent::between(gap.begin, pages.begin));
    index(Extent::between(pages.end(), gap.end()));
  }

  void clear() noexcept {
    by_address_.clear();
    by_size_.clear();
  }

  [[nodiscard]] Extent around(Address address) const {
    const auto gap = by_address_.find(number(address));
    return gap != by_address_.end() ? extent_of(*gap) : Extent{};
  }

  [[nodiscard]] std::vector<Extent> largest(std::size_t most) const {
    std::vector<Extent> found;
    for (auto gap = by_size_.rbegin(); gap != by_size_.rend() && found.size() < most; ++gap) {
      found.push_back({gap->second, gap->first});
    }
    return found;
  }

 private:
  void index(Extent gap) {
    if (gap) by_size_.emplace(gap.size, gap.begin);
  }
  void unindex(Extent gap) { by_size_.erase({gap.size, gap.begin}); }

  JoinedIntervals by_address_;
  std::set<std::pair<Bytes, Address>> by_size_;
};

AddressSpace::AddressSpace(Bytes page, Bytes capacity)
    : page_(page),
      capacity_(round_up(capacity, page)),
      vacant_{std::make_unique<Gaps>(), std::make_unique<Gaps>()} {}

AddressSpace::~AddressSpace() = default;

bool AddressSpace::open() {
  // Twice the capacity leaves room for the gaps that moved pages leave behind.
  const bool opened = (reserve(Side::large, 2 * capacity_) || reserve(Side::large, capacity_)) &&
                      extend(Side::small, page_);
  if (!opened) close();
  return opened;
}

void AddressSpace::close() noexcept {
  for (const Range& range : ranges_) {
    driver::api().address_free(number(range.reserved.begin), range.reserved.size);
  }
  ranges_.clear();
  for (const auto& gaps : vacant_) gaps->clear();
}

bool AddressSpace::extend(Side side, Bytes size) {
  const Bytes least = round_up(size, page_);
  const Bytes ample = round_up(side == Side::large ? capacity_ : capacity_ / 8, page_);
  return (ample > least && reserve(side, ample)) || reserve(side, least);
}

bool AddressSpace::reserve(Side side, Bytes size) {
  // One page more: it aligns the range, and keeps spans of two ranges from ever touching.
  const Bytes padded = size + page_;
  CUdeviceptr begin = 0;
  ranges_.reserve(ranges_.size() + 1);
  if (would_crowd_the_program(padded) ||
      driver::api().address_reserve(&begin, padded, 0, 0, 0) != CUDA_SUCCESS) {
    return false;
  }
  ranges_.push_back({{Address{begin}, padded}, side});
  gaps_of(side).add({round_up(Address{begin}, page_), size});
  return true;
}

const AddressSpace::Range* AddressSpace::range_of(Address address) const noexcept {
  for (const Range& range : ranges_) {
    if (range.reserved.contains(address)) return &range;
  }
  return nullptr;
}

std::vector<Extent> AddressSpace::largest_vacant(Side side, std::size_t most) const {
  return gaps_of(side).largest(most);
}

Extent AddressSpace::vacant_around(Side side, Address address) const {
  return gaps_of(side).around(address);
}

void AddressSpace::occupy(Extent pages) { gaps_of(range_of(pages.begin)->side).remove(pages); }

void AddressSpace::vacate(Extent pages) { gaps_of(range_of(pages.begin)->side).add(pages); }

}  // namespace warmpool
