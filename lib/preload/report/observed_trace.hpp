// The trace that `record` asks for while the preload observes. Each block is a reservation of its
// own, since it comes from the driver.
#pragma once

#include <cuda.h>

#include "base/memory_kind.hpp"
#include "record/journal.hpp"

namespace warmpool::preload::observed_trace {

// Starts the recording if it is asked for. It takes the dynamic loader's lock, so hold no other.
void start() noexcept;

// The journal of a device's memory of one kind. It is closed unless a recording is under way.
Journal journal_for(MemoryKind kind, CUdevice device, Bytes device_bytes);

void allocated(const Journal& journal, Extent block, std::uint64_t nanoseconds = 0) noexcept;
// `stream` is null for a free that names none.
void freed(const Journal& journal, Extent block, CUstream stream = nullptr) noexcept;

}  // namespace warmpool::preload::observed_trace
