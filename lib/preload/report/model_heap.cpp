#include "preload/report/model_heap.hpp"

#include <algorithm>
#include <vector>

#include "pool/backing/block_age.hpp"

namespace warmpool::preload {

Extent ModelHeap::take(const Request& request) {
  const auto best = gaps_by_size_.lower_bound({request.size, 0, Address::null});
  if (best == gaps_by_size_.end()) return {};
  const Extent extent{std::get<Address>(*best), std::get<0>(*best)};
  if (!fits(fit_, extent, request)) return {};
  Gap rest = remove(extent.begin);
  if (fit_ == Fit::whole) return extent;
  rest.size -= request.size;
  if (rest.size != 0) add(extent.begin + request.size, rest);
  return {extent.begin, request.size};
}

Extent ModelHeap::grow(Bytes slab_size, Bytes size) {
  const Address begin = next_slab_;
  next_slab_ = begin + slab_size + kUnit;  // Slabs do not touch, so their gaps never merge.
  slabs_[begin] = slab_size;
  reserved_ += slab_size;
  if (size < slab_size) add(begin + size, {slab_size - size, frees_, {}});
  return {begin, size};
}

void ModelHeap::put(Extent block, Clock::time_point now) {
  if (gaps_.contains(block.end())) block.size += remove(block.end()).size;
  if (const auto above = gaps_.lower_bound(block.begin); above != gaps_.begin()) {
    const Extent below{std::prev(above)->first, std::prev(above)->second.size};
    if (below.end() == block.begin) block = {below.begin, block.size + remove(below.begin).size};
  }
  add(block.begin, {block.size, ++frees_, now});
}

void ModelHeap::disown(Extent block) {
  slabs_.erase(block.begin);
  reserved_ -= block.size;
}

Bytes ModelHeap::shrink(Bytes keep) {
  const Bytes before = reserved_;
  if (before <= keep) return 0;
  std::vector<Ranked> idle(idle_by_size_.begin(), idle_by_size_.end());
  if (fit_ == Fit::whole) {
    std::ranges::sort(idle, std::greater{}, [&](const Ranked& slab) {
      const auto [size, begin] = slab;
      return std::pair(age_of_block(size, frees_ - gaps_.at(begin).serial), size);
    });
  }
  for (auto slab = idle.begin(); slab != idle.end() && reserved_ > keep; ++slab)
    release(slab->second);
  return before - reserved_;
}

void ModelHeap::release_idle_since(Clock::time_point time) {
  while (!idle_by_age_.empty() && gaps_.at(idle_by_age_.begin()->second).freed_at < time)
    release(idle_by_age_.begin()->second);
}

bool ModelHeap::has_idle_slab_between(Bytes least, Bytes above) const {
  const auto slab = idle_by_size_.lower_bound({least, Address::null});
  return slab != idle_by_size_.end() && slab->first < above;
}

void ModelHeap::add(Address begin, const Gap& gap) {
  gaps_.emplace(begin, gap);
  gaps_by_size_.emplace(gap.size, ~gap.serial, begin);
  if (!is_slab({begin, gap.size})) return;
  idle_by_age_.emplace(gap.serial, begin);
  idle_by_size_.emplace(gap.size, begin);
}

ModelHeap::Gap ModelHeap::remove(Address begin) {
  const Gap gap = gaps_.at(begin);
  gaps_.erase(begin);
  gaps_by_size_.erase({gap.size, ~gap.serial, begin});
  idle_by_age_.erase({gap.serial, begin});
  idle_by_size_.erase({gap.size, begin});
  return gap;
}

void ModelHeap::release(Address slab) { disown({slab, remove(slab).size}); }

bool ModelHeap::is_slab(Extent extent) const {
  const auto slab = slabs_.find(extent.begin);
  return slab != slabs_.end() && slab->second == extent.size;
}

}  // namespace warmpool::preload
