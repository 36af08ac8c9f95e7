// Arrays, as blocks of four bytes a channel whose address is their handle.
#include <algorithm>

#include "sim/calls/allocations.hpp"
#include "sim/calls/contexts.hpp"
#include "sim/machine/state.hpp"

namespace warmpool::sim {
namespace {

template <class Array>
Array new_array(const CUDA_ARRAY3D_DESCRIPTOR& shape, unsigned levels) {
  require(shape.Format == CU_AD_FORMAT_FLOAT && shape.Flags == 0, CUDA_ERROR_NOT_SUPPORTED);
  require(shape.Width > 0 && shape.NumChannels > 0 && levels > 0 && levels <= 32);
  std::size_t elements = 0;
  for (unsigned level = 0; level < levels; ++level) {
    const auto side = [&](std::size_t full) { return std::max<std::size_t>(full >> level, 1); };
    elements += side(shape.Width) * side(shape.Height) * side(shape.Depth);
  }
  return to_handle<Array>(
      allocate_block(usable_context(), elements * shape.NumChannels * sizeof(float)));
}

}  // namespace

WARMPOOL_SIM_API CUresult cuArrayCreate_v2(CUarray* array, const CUDA_ARRAY_DESCRIPTOR* shape) {
  return locked_call("cuArrayCreate", [&] {
    require(array != nullptr && shape != nullptr);
    *array = new_array<CUarray>(
        {shape->Width, shape->Height, 0, shape->Format, shape->NumChannels, 0}, 1);
  });
}

WARMPOOL_SIM_API CUresult cuArray3DCreate_v2(CUarray* array, const CUDA_ARRAY3D_DESCRIPTOR* shape) {
  return locked_call("cuArray3DCreate", [&] {
    require(array != nullptr);
    *array = new_array<CUarray>(required(shape), 1);
  });
}

WARMPOOL_SIM_API CUresult cuMipmappedArrayCreate(CUmipmappedArray* array,
                                                 const CUDA_ARRAY3D_DESCRIPTOR* shape,
                                                 unsigned levels) {
  return locked_call("cuMipmappedArrayCreate", [&] {
    require(array != nullptr);
    *array = new_array<CUmipmappedArray>(required(shape), levels);
  });
}

WARMPOOL_SIM_API CUresult cuArrayDestroy(CUarray array) {
  return cuMemFree_v2(reinterpret_cast<CUdeviceptr>(array));
}

WARMPOOL_SIM_API CUresult cuMipmappedArrayDestroy(CUmipmappedArray array) {
  return cuMemFree_v2(reinterpret_cast<CUdeviceptr>(array));
}

}  // namespace warmpool::sim
