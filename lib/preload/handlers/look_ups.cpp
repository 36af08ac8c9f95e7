#include <algorithm>
#include <array>
#include <string>

#include "preload/captures.hpp"
#include "preload/handlers/handlers.hpp"
#include "preload/hook/hooks.hpp"
#include "preload/report/output.hpp"

namespace warmpool::preload {
namespace {

// The newest cuda.h that the list of hooks has been read against.
constexpr int kNewestKnownVersion = 13050;

// Up to kNewestKnownVersion, every call with one of these prefixes has a hook. One without a hook
// could free a pooled block, share it, or end its context.
constexpr std::array<std::string_view, 5> kMustBeSeen = {"cuMemFree", "cuIpcGetMem", "cuCtxDestroy",
                                                         "cuCtxEnablePeer", "cuDevicePrimaryCtxRe"};

// Stopping here is early enough, since CUDA runtimes look up all their calls before they allocate.
void note_unknown_call(std::string_view name) {
  if (name.starts_with("cuStreamBegin")) captures::expect_unseen_ones();
  if (name.starts_with("cuMemAdvise") || name.starts_with("cuStreamAttachMem"))
    managed_hints::were_given = true;
  if (!serving()) return;
  const auto begins = [&](std::string_view prefix) { return name.starts_with(prefix); };
  if (std::any_of(kMustBeSeen.begin(), kMustBeSeen.end(), begins) && stop_pooling()) {
    output::write(
        "warmpool: the program may call a version of " + std::string(name) +
        " that is newer than the preload\n  new allocations go to the driver; update warmpool\n");
  }
}

// A hook stands in only for the very function that the driver gives for the hook's own version.
// So older signatures pass through, and so do newer ones, of which this code cannot know.
template <typename Ask>
void substitute(const char* name, void*& function, int version, cuuint64_t flags, Ask ask) {
  constexpr cuuint64_t kPerThread = CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;
  const bool per_thread = (flags & kPerThread) != 0;
  for (const Hook& hook : hooks()) {
    if (hook.name != name || (hook.per_thread && !per_thread)) continue;
    void* known = nullptr;
    const cuuint64_t own_flags = hook.per_thread ? flags : flags & ~kPerThread;
    if (ask(&known, hook.version, own_flags) != CUDA_SUCCESS || known != function) continue;
    // A driver whose answers bind to our exported symbols has given a hook already.
    if (!is_ours(function)) function = hook.of_proc_address.replace(function);
    return;
  }
  if (version > kNewestKnownVersion) return note_unknown_call(name);
  if (name == std::string_view("cuInit")) function = start_up::timed_init(function);
}

}  // namespace

CUresult get_proc_address(Real<PFN_cuGetProcAddress_v11030> real, const char* name, void** function,
                          int version, cuuint64_t flags) {
  const CUresult result = real.call(name, function, version, flags);
  if (result == CUDA_SUCCESS && *function != nullptr) {
    substitute(name, *function, version, flags,
               [&](auto... rest) { return real.call(name, rest...); });
  }
  return result;
}

CUresult get_proc_address(Real<PFN_cuGetProcAddress_v12000> real, const char* name, void** function,
                          int version, cuuint64_t flags, CUdriverProcAddressQueryResult* status) {
  const CUresult result = real.call(name, function, version, flags, status);
  if (result == CUDA_SUCCESS && *function != nullptr) {
    substitute(name, *function, version, flags,
               [&](auto... rest) { return real.call(name, rest..., nullptr); });
  }
  return result;
}

}  // namespace warmpool::preload
