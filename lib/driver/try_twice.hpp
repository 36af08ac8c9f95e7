#pragma once

#include <cuda.h>

namespace warmpool::driver {

// Repeats a failed call once. It is for calls that release a resource whose handle is then
// forgotten, so that no later try is possible.
template <typename Call>
CUresult try_twice(Call call) noexcept {
  return call() == CUDA_SUCCESS ? CUDA_SUCCESS : call();
}

}  // namespace warmpool::driver
