#include "pool/backing/region_pages.hpp"

#include <cassert>

#include "base/failure.hpp"
#include "base/log.hpp"
#include "memory/extents.hpp"
#include "pool/heaps/refill.hpp"

namespace warmpool {

void RegionPages::keep(bool kept) {
  const std::lock_guard lock(mutex_);
  kept_ = kept;
}

void RegionPages::give_up() {
  const std::lock_guard lock(mutex_);
  if (given_up_) return;
  const driver::Scope scope(parts_.context.handle);
  unbacked_ = without(parts_.footprint.ranges.list(), {});
  given_up_ = true;
  parts_.footprint.journal.pause();
  parts_.footprint.ranges.clear();
  if (!store_.pages.close() && !store_.pages.close()) {
    log::write(LogLevel::warn, "the driver has refused to take back some pages of a paused region");
  }
}

std::vector<Extent> RegionPages::unbacked() {
  const std::lock_guard lock(mutex_);
  return unbacked_;
}

Bytes RegionPages::shed_free_addresses() {
  const std::lock_guard lock(mutex_);
  assert(given_up_);
  const driver::Scope scope(parts_.context.handle);
  if (!store_.pages.close())
    fail(Code::unknown, "cannot resume a region: the driver refuses to take back its old pages");
  std::vector<Extent> free;
  {
    const auto shared = shared_.lock();
    dissolve_tracts(shared->zones, parts_.blocks);
    SpanHeap& heap = shared->zones[kLargeZone];
    for (const Span& span : heap.spans(store_.sizes.smallest)) {
      const Extent pages = span.extent.inner(store_.sizes.smallest);
      if (pages) free.push_back(heap.cut(span.extent.begin, pages).extent);
    }
  }
  unbacked_ = without(unbacked_, free);
  for (const Extent pages : free) store_.space.vacate(pages);
  return total_size(unbacked_);
}

bool RegionPages::restore() {
  const std::lock_guard lock(mutex_);
  assert(given_up_);
  const driver::Scope scope(parts_.context.handle);
  if (total_size(unbacked_) > parts_.footprint.room()) return false;
  try {
    std::vector<Pages::Page> pages;
    if (!create_pages(pages)) {
      store_.pages.close();
      return false;
    }
    store_.pages.map(pages, unbacked_);
    for (const Extent run : unbacked_) parts_.footprint.ranges.add(run);
  } catch (...) {
    store_.pages.close();
    parts_.footprint.ranges.clear();
    throw;
  }
  parts_.footprint.journal.resume();
  unbacked_.clear();
  given_up_ = false;
  return true;
}

bool RegionPages::create_pages(std::vector<Pages::Page>& pages) {
  const Bytes total = total_size(unbacked_);
  for (Extent rest : unbacked_) {
    while (rest) {
      const Bytes size = store_.sizes.in_region(rest.size, total);
      const std::optional<Pages::Handle> handle = store_.pages.create(size);
      if (!handle) return false;
      pages.push_back({*handle, {rest.begin, size}});
      rest = {rest.begin + size, rest.size - size};
    }
  }
  return true;
}

}  // namespace warmpool
