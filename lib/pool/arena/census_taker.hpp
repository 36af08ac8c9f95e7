// What an arena holds, in detail. These ask the driver nothing, and read the block map with no
// lock, so a hit does not notice them.
#pragma once

#include <string>

#include "pool/arena/tiers.hpp"
#include "pool/census.hpp"

namespace warmpool {

Census take_census(Tiers& tiers, bool list_blocks);
FreeMemory count_free_memory(Tiers& tiers);

// Why no live block starts at an address of the arena; empty for a foreign address.
std::string explain_pointer(Tiers& tiers, Address address);

}  // namespace warmpool
