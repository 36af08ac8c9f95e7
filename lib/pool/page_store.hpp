#pragma once

#include "backing/address_space.hpp"
#include "backing/page_sizes.hpp"
#include "pool/idle_pages.hpp"
#include "pool/old_addresses.hpp"

namespace warmpool {

// The mapped backing's pages and addresses. The growth mutex guards it.
struct PageStore {
  PageStore(ArenaParts& parts, const PageSizes& its_sizes, Bytes capacity)
      : sizes(its_sizes),
        space(sizes.smallest, capacity),
        pages(parts.context, parts.footprint),
        ranges_(parts.footprint.ranges) {}

  // Gives finished pages back to the driver.
  void release(const std::vector<IdlePage>& idle) {
    for (const Span& span : joined_spans(idle)) {
      ranges_.remove(span.extent);
      old_addresses.vacate(span.extent);
    }
    std::vector<Pages::Handle> handles;
    handles.reserve(idle.size());
    for (const IdlePage& page : idle) handles.push_back(page.handle);
    pages.release(handles);
  }

  const PageSizes sizes;
  AddressSpace space;
  Pages pages;
  OldAddresses old_addresses{pages, space};

 private:
  Ranges& ranges_;
};

}  // namespace warmpool
