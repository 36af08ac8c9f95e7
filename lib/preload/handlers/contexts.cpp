#include "preload/captures.hpp"
#include "preload/driver_pools/keeper.hpp"
#include "preload/handlers/handlers.hpp"
#include "preload/hook/real_driver.hpp"
#include "preload/quota/ledger.hpp"
#include "preload/report/observer.hpp"

namespace warmpool::preload {
namespace {

// `has_ended` is asked only after a success.
template <typename Call, typename HasEnded>
CUresult end_context(const service::ContextEnd& end, Call call, HasEnded has_ended) {
  CUcontext context = end.context;
  if (context == nullptr && (captures::any() || quota::applies() || !serving()))
    context = primary_context(end.device);
  CUresult result = CUDA_SUCCESS;
  const auto call_and_ask = [&] {
    result = call();
    const bool ended = result == CUDA_SUCCESS && has_ended();
    if (ended) captures::note_context_end(context);
    return ended;
  };
  if (!serving()) {
    if (call_and_ask()) observer::note_context_end(context);
    return result;
  }
  service::around_context_end(end, [&] {
    driver_pools::before_context_end(end.context == nullptr ? std::optional(end.device)
                                                            : std::nullopt);
    const bool ended = call_and_ask();
    if (ended) ledger::note_context_end(context);
    return ended;
  });
  return result;
}

bool always() { return true; }

}  // namespace

CUresult destroy_context(Real<PFN_cuCtxDestroy_v4000> real, CUcontext context) {
  if (context == nullptr) return real.call(context);
  return end_context(
      {.context = context}, [&] { return real.call(context); }, always);
}

// The context must be current, and the last detach destroys it.
CUresult detach_context(Real<PFN_cuCtxDetach_v2000> real, CUcontext context) {
  if (context == nullptr) return real.call(context);
  return end_context(
      {.context = context}, [&] { return real.call(context); },
      [&] { return current_context() != context; });
}

CUresult retain_primary(Real<PFN_cuDevicePrimaryCtxRetain_v7000> real, CUcontext* context,
                        CUdevice device) {
  const CUresult result = start_up::time_context([&] { return retry(real, context, device); });
  if (result == CUDA_SUCCESS && serving()) service::after_primary_retain();
  return result;
}

CUresult release_primary(Real<PFN_cuDevicePrimaryCtxRelease_v11000> real, CUdevice device) {
  return end_context(
      {.device = device}, [&] { return real.call(device); }, [&] { return !is_active(device); });
}

CUresult reset_primary(Real<PFN_cuDevicePrimaryCtxReset_v11000> real, CUdevice device) {
  return end_context(
      {.device = device}, [&] { return real.call(device); }, always);
}

CUresult enable_peer_access(Real<PFN_cuCtxEnablePeerAccess_v4000> real, CUcontext owner,
                            unsigned flags) {
  const CUresult result = retry(real, owner, flags);
  return result == CUDA_SUCCESS && serving() ? service::after_peer_access(owner) : result;
}

}  // namespace warmpool::preload
