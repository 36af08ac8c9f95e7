#include "pool/backing/page_store.hpp"

#include "base/log.hpp"

namespace warmpool {

void PageStore::release(const std::vector<IdlePage>& idle) {
  for (const Span& span : joined_spans(idle)) {
    ranges_.remove(span.extent);
    old_addresses.vacate(span.extent);
  }
  std::vector<Pages::Handle> handles;
  handles.reserve(idle.size());
  for (const IdlePage& page : idle) handles.push_back(page.handle);
  pages.release(handles);
}

bool PageStore::replace_with_smaller(const IdlePage& page) {
  const Extent place = page.span.extent;
  release({page});
  // The old page is still mapped.
  if (!space.vacant_around(Side::large, place.begin)) return false;
  space.occupy(place);
  std::vector<Pages::Page> smaller;
  std::vector<Pages::Handle> handles;
  try {
    for (Address at = place.begin; at < place.end(); at = at + sizes.middle) {
      const std::optional<Pages::Handle> handle = pages.create(sizes.middle);
      if (!handle) break;
      handles.push_back(*handle);
      smaller.push_back({*handle, {at, sizes.middle}});
    }
    if (smaller.size() * sizes.middle == place.size) {
      pages.map(smaller, {&place, 1});
      ranges_.add(place);
      return true;
    }
  } catch (...) {
    log::write_current_exception(LogLevel::info);
  }
  old_addresses.vacate(place);
  pages.release(handles);
  return false;
}

}  // namespace warmpool
