#include "sim/calls/contexts.hpp"

#include "sim/calls/allocations.hpp"
#include "sim/calls/captures.hpp"
#include "sim/calls/devices.hpp"
#include "sim/calls/managed.hpp"
#include "sim/calls/ordered_pools.hpp"
#include "sim/calls/pinned.hpp"
#include "sim/calls/streams.hpp"
#include "sim/machine/progress.hpp"
#include "sim/machine/state.hpp"
#include "sim/machine/this_thread.hpp"

namespace warmpool::sim {
namespace {

void activate(Context& context) {
  open_stream(context.legacy, context, true);
  context.id.set(new_id());
}

}  // namespace

Context& find_context(CUcontext handle) {
  if (handle == nullptr) {
    const auto& stack = this_thread().contexts;
    require(!stack.empty(), CUDA_ERROR_INVALID_CONTEXT);
    return *stack.back();
  }
  Context* context = state().contexts.find(handle);
  if (context == nullptr || (context->id.get() == 0 && !context->primary.get())) {
    reject("context", handle, CUDA_ERROR_INVALID_CONTEXT);
  }
  return *context;
}

void require_usable(const Context& context) {
  require(context.id.get() != 0, CUDA_ERROR_CONTEXT_IS_DESTROYED);
  require(!context.faulted.get(), CUDA_ERROR_ILLEGAL_ADDRESS);
}

Context& usable_context(CUcontext handle) {
  Context& context = find_context(handle);
  require_usable(context);
  return context;
}

void deactivate(Context& context) {
  if (context.id.get() == 0) return;
  context.id.set(0);
  context.faulted.set(false);
  context.peers.clear();
  abort_work(context);
  abandon_captures(context);
  free_allocations(context);
  free_pinned(context);
  free_managed(context);
  std::erase_if(state().events,
                [&](const auto& entry) { return entry.second.context == &context; });
  // The streams' handles are not recycled, so that a later use is sure to be reported.
  state().streams.for_each([&](Stream& stream) {
    if (stream.context.get() == &context) close_stream(stream);
  });
}

WARMPOOL_SIM_API CUresult cuDevicePrimaryCtxRetain(CUcontext* handle, CUdevice device) {
  return locked_call("cuDevicePrimaryCtxRetain", [&] {
    Context& context = *find_device(device).primary;
    required(handle) = context.handle;
    if (context.id.get() == 0) activate(context);
    ++context.retains;
  });
}

WARMPOOL_SIM_API CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device) {
  return locked_call("cuDevicePrimaryCtxRelease", [&] {
    Context& context = *find_device(device).primary;
    require(context.retains > 0, CUDA_ERROR_INVALID_CONTEXT);
    if (--context.retains == 0) deactivate(context);
  });
}

WARMPOOL_SIM_API CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
  return cuDevicePrimaryCtxRelease_v2(device);
}

WARMPOOL_SIM_API CUresult cuDevicePrimaryCtxReset_v2(CUdevice device) {
  return locked_call("cuDevicePrimaryCtxReset", [&] { deactivate(*find_device(device).primary); });
}

WARMPOOL_SIM_API CUresult cuDevicePrimaryCtxReset(CUdevice device) {
  return cuDevicePrimaryCtxReset_v2(device);
}

WARMPOOL_SIM_API CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned* flags,
                                                     int* active) {
  return locked_call("cuDevicePrimaryCtxGetState", [&] {
    required(active) = find_device(device).primary->id.get() != 0 ? 1 : 0;
    required(flags) = 0;
  });
}

WARMPOOL_SIM_API CUresult cuCtxCreate_v3(CUcontext* handle, CUexecAffinityParam* /*affinities*/,
                                         int count, unsigned /*flags*/, CUdevice device) {
  return locked_call("cuCtxCreate", [&] {
    require(handle != nullptr);
    require(count == 0, CUDA_ERROR_NOT_SUPPORTED);
    find_device(device);
    Context& context = state().contexts.take();
    context.device.set(device);
    activate(context);
    this_thread().contexts.push_back(&context);
    *handle = context.handle;
  });
}

WARMPOOL_SIM_API CUresult cuCtxCreate_v2(CUcontext* handle, unsigned flags, CUdevice device) {
  return cuCtxCreate_v3(handle, nullptr, 0, flags, device);
}

#if CUDA_VERSION >= 12050
WARMPOOL_SIM_API CUresult cuCtxCreate_v4(CUcontext* handle, CUctxCreateParams* parameters,
                                         unsigned flags, CUdevice device) {
  const int affinities = parameters != nullptr ? parameters->numExecAffinityParams : 0;
  return cuCtxCreate_v3(handle, nullptr, affinities, flags, device);
}
#endif

WARMPOOL_SIM_API CUresult cuCtxDestroy_v2(CUcontext handle) {
  return locked_call("cuCtxDestroy", [&] {
    require(handle != nullptr);
    Context& context = find_context(handle);
    require(!context.primary.get(), CUDA_ERROR_INVALID_CONTEXT);
    deactivate(context);
    state().contexts.recycle(context);
    auto& stack = this_thread().contexts;
    if (!stack.empty() && stack.back() == &context) stack.pop_back();
  });
}

// Without cuCtxAttach, the first detach is the last.
WARMPOOL_SIM_API CUresult cuCtxDetach(CUcontext handle) { return cuCtxDestroy_v2(handle); }

WARMPOOL_SIM_API CUresult cuCtxGetCurrent(CUcontext* handle) {
  return lock_free_call("cuCtxGetCurrent", [&] {
    const auto& stack = this_thread().contexts;
    required(handle) = stack.empty() ? nullptr : stack.back()->handle;
  });
}

WARMPOOL_SIM_API CUresult cuCtxSetCurrent(CUcontext handle) {
  return lock_free_call("cuCtxSetCurrent", [&] {
    Context* context = handle != nullptr ? &find_context(handle) : nullptr;
    auto& stack = this_thread().contexts;
    if (!stack.empty()) stack.pop_back();
    if (context != nullptr) stack.push_back(context);
  });
}

WARMPOOL_SIM_API CUresult cuCtxPushCurrent_v2(CUcontext handle) {
  return lock_free_call("cuCtxPushCurrent", [&] {
    require(handle != nullptr);
    this_thread().contexts.push_back(&find_context(handle));
  });
}

WARMPOOL_SIM_API CUresult cuCtxPopCurrent_v2(CUcontext* handle) {
  return lock_free_call("cuCtxPopCurrent", [&] {
    const Context& context = find_context(nullptr);
    if (handle != nullptr) *handle = context.handle;
    this_thread().contexts.pop_back();
  });
}

WARMPOOL_SIM_API CUresult cuCtxGetDevice_v2(CUdevice* device, CUcontext handle) {
  return lock_free_call("cuCtxGetDevice",
                        [&] { required(device) = find_context(handle).device.get(); });
}

WARMPOOL_SIM_API CUresult cuCtxGetDevice(CUdevice* device) {
  return cuCtxGetDevice_v2(device, nullptr);
}

WARMPOOL_SIM_API CUresult cuCtxGetId(CUcontext handle, unsigned long long* id) {
  return lock_free_call("cuCtxGetId", [&] {
    const std::uint64_t found = find_context(handle).id.get();
    require(found != 0, CUDA_ERROR_CONTEXT_IS_DESTROYED);
    required(id) = found;
  });
}

WARMPOOL_SIM_API CUresult cuCtxSynchronize_v2(CUcontext handle) {
  return locked_call("cuCtxSynchronize", [&] {
    Context& context = usable_context(handle);
    forbid_captures_in(context);
    wait(context.queued, context);
    release_above_thresholds();
  });
}

WARMPOOL_SIM_API CUresult cuCtxSynchronize() { return cuCtxSynchronize_v2(nullptr); }

WARMPOOL_SIM_API CUresult cuCtxEnablePeerAccess(CUcontext handle, unsigned flags) {
  return locked_call("cuCtxEnablePeerAccess", [&] {
    require(handle != nullptr, CUDA_ERROR_INVALID_CONTEXT);
    require(flags == 0);
    Context& context = usable_context();
    const Context& peer = usable_context(handle);
    require(peer.device.get() != context.device.get() && state().machine.peer_access,
            CUDA_ERROR_PEER_ACCESS_UNSUPPORTED);
    require(context.peers.insert(peer.id.get()).second, CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED);
  });
}

WARMPOOL_SIM_API CUresult cuCtxDisablePeerAccess(CUcontext handle) {
  return locked_call("cuCtxDisablePeerAccess", [&] {
    require(handle != nullptr, CUDA_ERROR_INVALID_CONTEXT);
    const std::uint64_t peer = usable_context(handle).id.get();
    require(usable_context().peers.erase(peer) == 1, CUDA_ERROR_PEER_ACCESS_NOT_ENABLED);
  });
}

}  // namespace warmpool::sim
