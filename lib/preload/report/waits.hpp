// How long frees waited for kernels. A slow free alone does not show a wait, since its thread may
// have lost its core. So only the first free after a launch can count.
#pragma once

#include <cstdint>

#include "preload/report/counts.hpp"

namespace warmpool::preload::waits {

// A kernel or a graph has been launched.
void note_launch() noexcept;

// Whether there has been a launch since the last call.
bool take_launches() noexcept;

// Counts the wait, unless it is so short that the device may have been idle.
void add(Clock::duration time) noexcept;

struct Total {
  std::uint64_t frees = 0;
  Clock::duration time{};
};
Total total() noexcept;

void restart_in_child() noexcept;

}  // namespace warmpool::preload::waits
