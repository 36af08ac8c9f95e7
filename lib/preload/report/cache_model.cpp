#include "preload/report/cache_model.hpp"

#include <algorithm>

#include "memory/host.hpp"
#include "pool/arena/ceilings.hpp"
#include "pool/backing/slab_sizes.hpp"

namespace warmpool::preload {

CacheModel::CacheModel(MemoryKind kind, Bytes device_bytes, bool concurrent_managed_access,
                       std::optional<std::chrono::milliseconds> idle_release)
    : kind_(kind),
      device_bytes_(device_bytes),
      concurrent_managed_access_(concurrent_managed_access),
      idle_release_(idle_release),
      heap_(kind == MemoryKind::pinned ? Fit::split : Fit::whole) {}

CacheModel::Block CacheModel::allocate(Bytes bytes, Clock::time_point now) {
  // A thread gives idle device memory back at any time. The other kinds go back only in a free.
  if (kind_ == MemoryKind::device) release_idle(now);
  const Request request = request_for(bytes);
  Block block = is_in_a_tract(request.size) ? take_from_tracts(request.size) : take(request);
  if (kind_ == MemoryKind::device) block.slack = block.extent.size - request.size;
  live_ += block.extent.size;
  slack_ += block.slack;
  peak_live_ = std::max(peak_live_, live_ - slack_);
  return block;
}

// The steps are those of `Freer::release_after_wait`, `release_idle_memory` and `CacheBound`.
void CacheModel::free(const Block& block, Clock::time_point now) {
  live_ -= block.extent.size;
  slack_ -= block.slack;
  if (is_in_a_tract(block.extent.size)) {
    small_zones_.at(zone_of(block.extent.size)).live -= block.extent.size;
  } else {
    heap_.put(block.extent, now);
  }
  shrink(bound_, now);
  release_idle(now);
  Bytes allowance = allowance_.review(heap_.reserved());
  if (kind_ != MemoryKind::device)
    allowance = std::min(allowance, Allowance::most_on_host(host::total_bytes()));
  if (heap_.reserved() > live_ + allowance)
    allowance_.gave_back(shrink(live_ + Allowance::to_keep(allowance), now));
}

void CacheModel::disown(const Block& block) {
  live_ -= block.extent.size;
  slack_ -= block.slack;
  heap_.disown(block.extent);
}

Request CacheModel::request_for(Bytes bytes) const {
  if (kind_ == MemoryKind::device && bytes > kLargestSmall) {
    const Bytes size = whole_block_for(bytes);
    return {.size = size, .most_slack = slack_allowed(size, slack_, device_bytes_)};
  }
  const Bytes pages = round_up(bytes, host::page_size());
  const bool in_pages = kind_ == MemoryKind::pinned && bytes >= host::page_size();
  Request request = kind_ == MemoryKind::managed
                        ? managed_request_for(pages, concurrent_managed_access_)
                        : Request{.size = block_size_for(in_pages ? pages : bytes)};
  // A small block waits in a thread cache, where only its own size class finds it.
  if (request.size <= kLargestSmall) request.most_slack = 0;
  return request;
}

bool CacheModel::is_in_a_tract(Bytes size) const {
  return kind_ == MemoryKind::pinned && size <= kLargestSmall;
}

CacheModel::Block CacheModel::take(const Request& request) {
  if (const Extent cached = heap_.take(request)) return {.extent = cached, .hit = true};
  const Bytes size = request.size;
  bound_ = ceilings_for({.peak_live = std::max(peak_live_, live_ - slack_ + size)},
                        {.reuse_needs_finished = kind_ != MemoryKind::device})
               .bound;
  if (kind_ != MemoryKind::pinned) {
    heap_.shrink(left_of(bound_, size));
    return {.extent = heap_.grow(size, size)};
  }
  const bool growing = heap_.has_idle_slab_between(smallest_outgrown_by(size), size);
  const Bytes slab = slab_for(size, slab_step(heap_.reserved()), growing);
  return {.extent = heap_.grow(round_up(slab, host::page_size()), size)};
}

CacheModel::Block CacheModel::take_from_tracts(Bytes size) {
  SmallZone& zone = small_zones_.at(zone_of(size));
  Block block{.extent = {Address::null, size}, .hit = true};
  if (zone.live + size > zone.tracts.size() * kTract) {
    const Block tract = take({.size = kTract});
    zone.tracts.push_back(tract.extent);
    block.hit = tract.hit;
  }
  zone.live += size;
  return block;
}

Bytes CacheModel::shrink(Bytes keep, Clock::time_point now) {
  if (heap_.reserved() <= keep) return 0;
  for (SmallZone& zone : small_zones_) {
    for (; zone.tracts.size() * kTract >= zone.live + kTract; zone.tracts.pop_back())
      heap_.put(zone.tracts.back(), now);
  }
  return heap_.shrink(keep);
}

void CacheModel::release_idle(Clock::time_point now) {
  if (idle_release_) heap_.release_idle_since(now - *idle_release_);
}

}  // namespace warmpool::preload
