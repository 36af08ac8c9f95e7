// The makers of the backings.
#pragma once

#include "pool/backing/backing_store.hpp"

namespace warmpool {

// Chooses the mapped, whole or checked backing, by the settings and the machine.
std::unique_ptr<BackingStore> make_device_backing(BackingSite& site);

// The mapped backing, whatever the settings say. Throws if there can be none.
std::unique_ptr<BackingStore> make_region_backing(BackingSite& site);

// Null if the device has no virtual memory that works, or too few addresses can be reserved; the
// site's reason then says which. Otherwise the reason gains what the pages had to do without.
std::unique_ptr<BackingStore> make_mapped_backing(BackingSite& site);
std::unique_ptr<BackingStore> make_whole_backing(BackingSite& site);
std::unique_ptr<BackingStore> make_checked_backing(BackingSite& site);

std::unique_ptr<BackingStore> make_slab_backing(BackingSite& site);
std::unique_ptr<BackingStore> make_write_combined_backing(BackingSite& site);

std::unique_ptr<BackingStore> make_managed_backing(BackingSite& site);

}  // namespace warmpool
