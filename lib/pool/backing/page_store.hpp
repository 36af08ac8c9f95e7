#pragma once

#include "memory/address_space.hpp"
#include "memory/page_sizes.hpp"
#include "pool/backing/idle_pages.hpp"
#include "pool/backing/old_addresses.hpp"

namespace warmpool {

// The mapped backing's pages and addresses. The growth mutex guards it.
struct PageStore {
  PageStore(ArenaParts& parts, const PageSizes& its_sizes, Bytes capacity)
      : sizes(its_sizes),
        space(sizes.smallest, capacity),
        pages(parts.context, parts.footprint),
        ranges_(parts.footprint.ranges) {}

  // Gives finished pages back to the driver.
  void release(const std::vector<IdlePage>& idle);

  // Puts pages of the middle size in the place of a finished one. False if that has failed, and the
  // place has no memory any more.
  bool replace_with_smaller(const IdlePage& page);

  const PageSizes sizes;
  bool makes_huge_pages = true;
  AddressSpace space;
  Pages pages;
  OldAddresses old_addresses{pages, space};

 private:
  Ranges& ranges_;
};

}  // namespace warmpool
