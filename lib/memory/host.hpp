// What the pinned backing needs of Linux.
#pragma once

#include <optional>

#include "base/units.hpp"
#include "driver/context.hpp"

namespace warmpool::host {

Bytes page_size() noexcept;
// The host's memory, or the container's if that is less.
Bytes total_bytes() noexcept;
// What can be had without swapping, or passing a container's limit.
Bytes available_bytes();

// The NUMA node that the device is attached to, if the system says.
std::optional<int> node_of(const driver::Context& context);

// Addresses that nothing backs. Empty if they are refused.
Extent reserve(Bytes size) noexcept;
void unreserve(Extent addresses) noexcept;

// From now on forked children get the live pinned blocks, as they get cudaHostAlloc's. That needs
// shared memory, to which few systems give huge pages, so it is slower to pin.
void share_with_children() noexcept;
bool is_shared_with_children() noexcept;

// Backs part of a reservation, by huge pages and on `node` where it can. Forked children do not
// inherit the memory. False if the kernel refuses.
bool populate(Extent part, bool shared, std::optional<int> node) noexcept;

// Whether a fork passes these whole pages on. False if the kernel refuses.
bool set_inherited(Extent pages, bool inherited) noexcept;

// Gives the memory back, and keeps the addresses.
void depopulate(Extent part) noexcept;

}  // namespace warmpool::host
