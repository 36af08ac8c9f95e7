// Pitched memory, which is a block like cuMemAlloc's.
#include "sim/calls/allocations.hpp"
#include "sim/calls/captures.hpp"
#include "sim/calls/contexts.hpp"
#include "sim/machine/state.hpp"

namespace warmpool::sim {

WARMPOOL_SIM_API CUresult cuMemAllocPitch_v2(CUdeviceptr* address, std::size_t* pitch,
                                             std::size_t width_bytes, std::size_t height,
                                             unsigned element_bytes) {
  return locked_call("cuMemAllocPitch", [&] {
    constexpr std::size_t kPitchAlignment = 512;
    Context& context = usable_context();
    forbid_unsafe_call();
    require(address != nullptr && pitch != nullptr && width_bytes > 0 && height > 0);
    require(element_bytes == 4 || element_bytes == 8 || element_bytes == 16);
    require(width_bytes <= kAddressBytes / height, CUDA_ERROR_OUT_OF_MEMORY);
    const std::size_t row_bytes = round_up(width_bytes, kPitchAlignment);
    *address = allocate_block(context, row_bytes * height);
    *pitch = row_bytes;
  });
}

}  // namespace warmpool::sim
