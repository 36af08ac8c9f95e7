#include "memory/address_space.hpp"

#include <sys/resource.h>

#include <algorithm>

#include "driver/driver.hpp"

namespace warmpool {
namespace {

// Under `ulimit -v`, reserved addresses count against the program's own allocations.
bool would_crowd_the_program(Bytes size) {
  rlimit limit{};
  return getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY &&
         size > limit.rlim_cur / 4;
}

}  // namespace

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
  vacant_ = {};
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

void AddressSpace::Gaps::add(Extent gap) {
  if (!gap) return;
  by_address.emplace(gap.begin, gap.size);
  by_size.emplace(gap.size, gap.begin);
}

void AddressSpace::Gaps::remove(Extent gap) {
  by_address.erase(gap.begin);
  by_size.erase({gap.size, gap.begin});
}

std::vector<Extent> AddressSpace::largest_vacant(Side side, std::size_t most) const {
  const auto& gaps = gaps_of(side).by_size;
  std::vector<Extent> found;
  for (auto gap = gaps.rbegin(); gap != gaps.rend() && found.size() < most; ++gap) {
    found.push_back({gap->second, gap->first});
  }
  return found;
}

Extent AddressSpace::vacant_around(Side side, Address address) const {
  const auto& gaps = gaps_of(side).by_address;
  const auto above = gaps.upper_bound(address);
  if (above == gaps.begin()) return {};
  const Extent gap{std::prev(above)->first, std::prev(above)->second};
  return gap.contains(address) ? gap : Extent{};
}

void AddressSpace::occupy(Extent pages) {
  const Side side = range_of(pages.begin)->side;
  const Extent gap = vacant_around(side, pages.begin);
  gaps_of(side).remove(gap);
  gaps_of(side).add(Extent::between(gap.begin, pages.begin));
  gaps_of(side).add(Extent::between(pages.end(), gap.end()));
}

void AddressSpace::vacate(Extent pages) {
  const Side side = range_of(pages.begin)->side;
  const Extent below = vacant_around(side, pages.begin - 1);
  const Extent above = vacant_around(side, pages.end());
  gaps_of(side).remove(below);
  gaps_of(side).remove(above);
  gaps_of(side).add({pages.begin - below.size, below.size + pages.size + above.size});
}

}  // namespace warmpool
