#pragma once

#include <chrono>

#include "base/units.hpp"
#include "share/protocol.hpp"

namespace warmpool::share {

struct Grant {
  Layout layout;
  std::vector<Descriptor> pages;  // The next batch: not empty while the block has more.
  Bytes page_bytes = 0;           // The size of each page in `pages`.
  bool from_this_process = false;
};

// Asks the exporter for a block, and for its pages from `first_page` on. Throws Error, with the
// reason, unless it is granted.
Grant ask_exporter(const Ticket& ticket, std::size_t first_page,
                   std::chrono::milliseconds patience = kPatience);

}  // namespace warmpool::share
