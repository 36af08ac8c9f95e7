// Work that touches memory, and the checks on it. All of it needs the lock.
#pragma once

#include "sim/machine/objects.hpp"

namespace warmpool::sim {

// Queues the work, or makes it a node if the stream is capturing.
void submit(Stream& stream, const Work& work);

// Checks the work, which is `tick` and comes after `before`, and moves its bytes. They move now
// rather than when it finishes: work that passes the checks cannot tell the difference. The host
// can, so for pinned memory see late_copies.hpp.
// Returns false if it could not reach its memory.
bool perform(const Work& work, const Stream& stream, const Tick& tick, const Clock& before);

// Reports pinned or managed bytes that the host touches while work on them may still be running.
void check_host_use(CUdeviceptr address, std::size_t bytes);

// Reports addresses that are being taken away from work that may still be running.
void check_idle(CUdeviceptr address, const Region& region);
void check_idle(CUdeviceptr address, const HostRange& range);

}  // namespace warmpool::sim
