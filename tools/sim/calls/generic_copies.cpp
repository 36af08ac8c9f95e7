// The copies that take their direction from the addresses. Each makes the call for that direction,
// and so counts as both.
#include "sim/machine/host_ranges.hpp"
#include "sim/machine/regions.hpp"

namespace warmpool::sim {
namespace {

struct Sides {
  bool to_device = false;
  bool from_device = false;
};

CUresult find_sides(Call call, CUdeviceptr target, CUdeviceptr source, Sides& sides) {
  return locked_call(call, [&] {
    sides = {region_at(target) != nullptr, region_at(source) != nullptr};
    // Managed memory can be either side. It is the device's only if the other end cannot be.
    if (!sides.to_device && !sides.from_device) {
      sides.to_device = managed_at(target) != nullptr;
      sides.from_device = !sides.to_device && managed_at(source) != nullptr;
    }
    require(sides.to_device || sides.from_device, CUDA_ERROR_NOT_SUPPORTED);
  });
}

CUresult copy(CUdeviceptr target, CUdeviceptr source, std::size_t bytes, bool per_thread) {
  Sides sides;
  const CUresult result = find_sides("cuMemcpy", target, source, sides);
  if (result != CUDA_SUCCESS) return result;
  if (!sides.from_device) {
    return (per_thread ? cuMemcpyHtoD_v2_ptds : cuMemcpyHtoD_v2)(target, to_handle<void*>(source),
                                                                 bytes);
  }
  if (!sides.to_device) {
    return (per_thread ? cuMemcpyDtoH_v2_ptds : cuMemcpyDtoH_v2)(to_handle<void*>(target), source,
                                                                 bytes);
  }
  return (per_thread ? cuMemcpyDtoD_v2_ptds : cuMemcpyDtoD_v2)(target, source, bytes);
}

}  // namespace

WARMPOOL_SIM_API CUresult cuMemcpy(CUdeviceptr target, CUdeviceptr source, std::size_t bytes) {
  return copy(target, source, bytes, false);
}

WARMPOOL_SIM_API CUresult cuMemcpy_ptds(CUdeviceptr target, CUdeviceptr source, std::size_t bytes) {
  return copy(target, source, bytes, true);
}

WARMPOOL_SIM_API CUresult cuMemcpyAsync(CUdeviceptr target, CUdeviceptr source, std::size_t bytes,
                                        CUstream stream) {
  Sides sides;
  const CUresult result = find_sides("cuMemcpyAsync", target, source, sides);
  if (result != CUDA_SUCCESS) return result;
  if (!sides.from_device)
    return cuMemcpyHtoDAsync_v2(target, to_handle<void*>(source), bytes, stream);
  if (!sides.to_device)
    return cuMemcpyDtoHAsync_v2(to_handle<void*>(target), source, bytes, stream);
  return cuMemcpyDtoDAsync_v2(target, source, bytes, stream);
}

}  // namespace warmpool::sim
