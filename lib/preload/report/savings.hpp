// What pooling could save, from a model of a cache with no bound that hands a freed block to a
// request up to an eighth smaller.
#pragma once

#include <cuda.h>

#include <cstddef>
#include <cstdint>

#include "preload/report/counts.hpp"

namespace warmpool::preload::savings {

enum class Memory { device, pinned };

struct Estimate {
  std::uint64_t allocations = 0;
  std::uint64_t reusable = 0;
  Clock::duration saved{};
  Clock::duration waiting{};  // The time that frees waited for the device. Not in `saved`.
};

void note_allocation(Memory memory, CUdeviceptr address, std::size_t bytes,
                     Clock::duration time) noexcept;

// Takes the block out of the model before the driver frees it, when its address may be handed out
// again. Returns the time that its allocation took, or zero for a block that is not known.
Clock::duration note_free(CUdeviceptr address) noexcept;
void note_free_time(Clock::duration allocation_time, Clock::duration time) noexcept;

Estimate estimate() noexcept;
void restart_in_child() noexcept;

}  // namespace warmpool::preload::savings
