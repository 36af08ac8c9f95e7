// Modules and launches, only as calls that need device memory. No code is read or run.
#include "sim/calls/allocations.hpp"
#include "sim/calls/captures.hpp"
#include "sim/calls/contexts.hpp"
#include "sim/calls/devices.hpp"
#include "sim/calls/streams.hpp"
#include "sim/checker/work.hpp"
#include "sim/machine/state.hpp"

namespace warmpool::sim {

// A module is a block of one page, whose address is its handle and its functions'.
WARMPOOL_SIM_API CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  return locked_call("cuModuleLoadData", [&] {
    Context& context = usable_context();
    require(module != nullptr && image != nullptr);
    *module = to_handle<CUmodule>(allocate_block(context, kGranularity));
  });
}

WARMPOOL_SIM_API CUresult cuModuleGetFunction(CUfunction* function, CUmodule module,
                                              const char* name) {
  return locked_call("cuModuleGetFunction", [&] {
    usable_context();
    require(module != nullptr && name != nullptr);
    required(function) = reinterpret_cast<CUfunction>(module);
  });
}

// A launch needs one page to be free, as for a kernel's local memory, but does not keep it.
WARMPOOL_SIM_API CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y,
                                         unsigned grid_z, unsigned block_x, unsigned block_y,
                                         unsigned block_z, unsigned /*shared_bytes*/,
                                         CUstream handle, void** parameters, void** extra) {
  return locked_call("cuLaunchKernel", [&] {
    Stream& stream = stream_for_work(handle);
    require(function != nullptr, CUDA_ERROR_INVALID_HANDLE);
    require(std::min({grid_x, grid_y, grid_z, block_x, block_y, block_z}) > 0);
    require(parameters == nullptr || extra == nullptr);
    const CUdevice device = stream.context.get()->device.get();
    charge(device, kGranularity);
    refund(device, kGranularity);
    submit(stream, Work{});
  });
}

// As with a kernel, the work is queued and the function is not run.
WARMPOOL_SIM_API CUresult cuLaunchHostFunc(CUstream handle, CUhostFn function, void* /*data*/) {
  return locked_call("cuLaunchHostFunc", [&] {
    Stream& stream = stream_for_work(handle);
    require(function != nullptr);
    submit(stream, Work{});
  });
}

}  // namespace warmpool::sim
