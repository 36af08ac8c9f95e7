// The time that the program spends to start CUDA.
#pragma once

#include <cuda.h>

#include <optional>

#include "preload/report/counts.hpp"

namespace warmpool::preload::start_up {

// What a look-up of cuInit should give in place of `function`. cuInit has no hook, since programs
// find the driver's file by its address. So it is replaced only while a report is due.
void* timed_init(void* function) noexcept;

void add_context_time(Clock::duration time) noexcept;

// For a call that may make a context.
template <typename Call>
CUresult time_context(Call call) {
  if (!counts::are_kept()) return call();
  const Clock::time_point start = Clock::now();
  const CUresult result = call();
  add_context_time(Clock::now() - start);
  return result;
}

struct Times {
  std::optional<Clock::duration> init;  // Unknown unless it was found by cuGetProcAddress.
  Clock::duration contexts{};
};
Times times() noexcept;

void restart_in_child() noexcept;

}  // namespace warmpool::preload::start_up
