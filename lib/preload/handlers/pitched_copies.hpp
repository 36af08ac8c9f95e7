// Reads the descriptions of 2-D and 3-D copies.
#pragma once

#include "preload/service/service.hpp"

namespace warmpool::preload {

// Empty unless the copy is well formed and between linear memory on the host and on the device, or
// may be so.
std::optional<service::Copy> request_of(const CUDA_MEMCPY2D* copy, CUstream stream, bool async);
std::optional<service::Copy> request_of(const CUDA_MEMCPY3D* copy, CUstream stream, bool async);

}  // namespace warmpool::preload
