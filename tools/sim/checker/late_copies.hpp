// The host's side of copies to and from pinned memory, which lasts until the host knows that they
// have finished: until then a source must not change, and a target keeps its old bytes.
// All of it needs the lock.
#pragma once

#include "sim/machine/objects.hpp"

namespace warmpool::sim {

void watch_source(const void* source, std::size_t bytes, const Tick& tick, const Context& context);

// Returns where to put the bytes meanwhile.
std::byte* defer_target(void* target, std::size_t bytes, const Tick& tick, const Context& context);

// Completes the copies that the host now knows to be over.
void complete_known_copies();

// Completes the copies that touch these bytes, for later work that uses them.
void complete_late_copies(CUdeviceptr address, std::size_t bytes);

// Forgets copies whose memory or whose work is gone.
void drop_late_copies(CUdeviceptr address, std::size_t bytes);
void drop_late_copies(const Context& context);

}  // namespace warmpool::sim
