// The function that a hook replaced, and the ways of calling it.
#pragma once

#include <cuda.h>

#include "preload/mode.hpp"
#include "preload/report/counts.hpp"
#include "preload/service/service.hpp"

namespace warmpool::preload {

inline CUdeviceptr number_of(const void* pointer) { return reinterpret_cast<CUdeviceptr>(pointer); }

template <typename Function>
struct Real {
  Function call;
  bool per_thread;  // It is a _ptsz or _ptds twin.

  // A handle that means the same to every driver call as `given` does to this one.
  [[nodiscard]] CUstream stream(CUstream given = nullptr) const {
    if (given != nullptr) return given;
    return per_thread ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY;
  }
};

// Repeats a call that ran out of memory, for as long as the pool can give memory back. The retries
// are bounded, since other threads keep filling the cache.
template <typename Function, typename... Arguments>
CUresult retry(Real<Function> real, Arguments... arguments) {
  constexpr int kMostRetries = 5;
  for (int retries = 0;; ++retries) {
    const CUresult result = real.call(arguments...);
    if (result != CUDA_ERROR_OUT_OF_MEMORY) [[likely]] {
      return result;
    }
    if (retries == kMostRetries || !serving()) return result;
    // The first retry is made even if nothing was given back: another thread may have emptied the
    // cache since the call.
    if (!service::make_room() && retries != 0) return result;
    counts::add_passed(Kind::retry);
  }
}

struct Passed {
  CUresult result;
  Clock::duration time;  // Zero outside Mode::observe.
};

template <typename Call>
Passed pass(Kind kind, Call call) {
  const bool timed = mode() == Mode::observe;
  const Clock::time_point start = timed ? Clock::now() : Clock::time_point{};
  const CUresult result = call();
  const Clock::duration time = timed ? Clock::now() - start : Clock::duration{};
  counts::add_passed(kind, time);
  return {result, time};
}

// Counts and passes on an allocation of memory that is never pooled.
template <Kind Counted, typename Function, typename... Arguments>
CUresult count(Real<Function> real, Arguments... arguments) {
  const CUresult result = pass(Counted, [&] { return retry(real, arguments...); }).result;
  if (result == CUDA_SUCCESS && serving()) service::note_unpooled();
  return result;
}

// Gives the final result of an allocation that the pool did not serve. Without a device, the memory
// is the current context's.
inline CUresult noting_failure(CUresult result, std::size_t bytes,
                               std::optional<int> device = std::nullopt,
                               MemoryKind kind = MemoryKind::device) {
  if (result == CUDA_ERROR_OUT_OF_MEMORY && serving()) service::note_failure(kind, bytes, device);
  return result;
}

inline CUresult served(Kind kind, CUresult result) {
  counts::add_served(kind);
  return result;
}

}  // namespace warmpool::preload
