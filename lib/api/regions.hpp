// The regions of the default pools' owner, for the other copies of the library and for bindings.
#pragma once

#include <string_view>

#include "api/owner/table.hpp"

namespace warmpool::owner {

// The owner's side of the questions that take a `RegionOrder`.
int serve_region_order(Question question, RegionOrder& order);

// The name of the region in which this thread allocates from the default pools, or null. Each name
// has one pointer, which lasts as long as the process.
const char* current_region() noexcept;

// Throws the Error of an allocation in a paused region, if this thread's region is paused.
void require_running_region();

}  // namespace warmpool::owner
