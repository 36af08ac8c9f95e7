#pragma once

#include <cuda.h>

namespace warmpool::driver {

// For a call that gives back something which nobody keeps: the second try is now or never.
template <typename Call>
CUresult try_twice(Call call) noexcept {
  return call() == CUDA_SUCCESS ? CUDA_SUCCESS : call();
}

}  // namespace warmpool::driver
