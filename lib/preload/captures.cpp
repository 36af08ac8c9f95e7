#include "preload/captures.hpp"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <new>
#include <thread>
#include <vector>

#include "base/backoff.hpp"
#include "preload/hook/real_driver.hpp"

namespace warmpool::preload::captures {
namespace {

struct Capture {
  CUstream stream = nullptr;
  CUcontext context = nullptr;
  std::thread::id thread;
  CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
};

struct List {
  std::mutex mutex;
  std::vector<Capture> captures;      // Oldest first.
  std::vector<CUcontext> exclusions;  // The context of each live `Exclusion`.
};

// Initialised at compile time, so that a forked child never finds the list half made. Never
// destroyed, since static destructors call the hooks.
constinit union Storage {
  constexpr Storage() : list() {}
  ~Storage() {}  // NOLINT(modernize-use-equals-default)
  List list;
} storage;

List& list() { return storage.list; }

// The number of captures. It is written under the list's mutex, and `any` reads it without.
constinit std::atomic<std::size_t> under_way = 0;
constinit std::atomic<bool> some_are_unseen = false;  // It guards no data.

// These pauses take at least 0.2 s. They are counted and not timed, since a clock runs on while the
// whole process is stopped.
constexpr int kMostPausesForAnotherContext = 4000;

// Holds up a new capture in `context` until that context has no `Exclusion`. The wait for other
// contexts' exclusions is bounded. It cannot be endless, since such a free may be waiting for a
// kernel that waits for this capture. It cannot be left out, since the capture could spread to the
// other context before that free has made its call.
void wait_for_exclusions(CUcontext context) {
  const auto holds_up = [&](bool any_context) {
    const std::lock_guard lock(list().mutex);
    return std::any_of(list().exclusions.begin(), list().exclusions.end(),
                       [&](CUcontext other) { return any_context || other == context; });
  };
  int pauses_left = kMostPausesForAnotherContext;
  for (Backoff backoff; holds_up(context == nullptr || pauses_left > 0); backoff.pause()) {
    if (pauses_left > 0) --pauses_left;
  }
}

CUcontext context_of(CUstream stream) {
  CUcontext context = nullptr;
  return real_driver().stream_get_ctx(stream, &context) == CUDA_SUCCESS ? context : nullptr;
}

// The driver has no call that only reads the mode, so it is exchanged and put back.
CUstreamCaptureMode mode_of_this_thread() {
  CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
  if (real_driver().exchange_capture_mode(&mode) == CUDA_SUCCESS) {
    CUstreamCaptureMode restored = mode;
    real_driver().exchange_capture_mode(&restored);
  }
  return mode;
}

}  // namespace

bool any() noexcept { return under_way.load() != 0; }

// The rules are those of cuThreadExchangeStreamCaptureMode in cuda.h.
bool forbid_unsafe_calls() noexcept {
  if (!any()) return false;
  const CUstreamCaptureMode own_mode = mode_of_this_thread();
  if (own_mode == CU_STREAM_CAPTURE_MODE_RELAXED) return false;
  const std::lock_guard lock(list().mutex);
  return std::any_of(list().captures.begin(), list().captures.end(), [&](const Capture& capture) {
    if (capture.thread == std::this_thread::get_id()) {
      return capture.mode != CU_STREAM_CAPTURE_MODE_RELAXED;
    }
    return capture.mode == CU_STREAM_CAPTURE_MODE_GLOBAL && own_mode == capture.mode;
  });
}

std::optional<CUresult> provoke_refusal() noexcept {
  const CUresult result = allocate_and_free();
  return result == CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED ? std::optional(result) : std::nullopt;
}

bool is_capturing(CUstream stream) noexcept {
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  return real_driver().stream_is_capturing(stream, &status) != CUDA_SUCCESS ||
         status != CU_STREAM_CAPTURE_STATUS_NONE;
}

void expect_unseen_ones() noexcept { some_are_unseen = true; }

Exclusion::Exclusion() noexcept {
  CUcontext context = any() || some_are_unseen ? nullptr : current_context();
  if (context == nullptr) return;
  const std::lock_guard lock(list().mutex);
  if (any()) return;
  list().exclusions.push_back(context);
  context_ = context;
}

Exclusion::~Exclusion() {
  if (context_ == nullptr) return;
  const std::lock_guard lock(list().mutex);
  auto& exclusions = list().exclusions;
  exclusions.erase(std::find(exclusions.begin(), exclusions.end(), context_));
}

std::optional<CUresult> wait_unless_any() noexcept {
  const Exclusion no_capture;
  if (!no_capture) return std::nullopt;
  const CUresult result = real_driver().ctx_synchronize();
  if (result != CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED) return result;
  // That capture is lost, but the free and later captures need not be.
  expect_unseen_ones();
  return std::nullopt;
}

void note_begin(CUstream stream, CUstreamCaptureMode mode) noexcept {
  // A capturing stream is not asked for its context, which could break its capture. The driver will
  // refuse this second begin anyway.
  CUcontext context = is_capturing(stream) ? nullptr : context_of(stream);
  {
    const std::lock_guard lock(list().mutex);
    list().captures.push_back({stream, context, std::this_thread::get_id(), mode});
    ++under_way;
  }
  wait_for_exclusions(context);
}

void note_end(CUstream stream, Which which) noexcept {
  if (!any()) return;
  const auto matches = [&](const Capture& capture) {
    return capture.stream == stream &&
           (stream != CU_STREAM_PER_THREAD || capture.thread == std::this_thread::get_id());
  };
  const std::lock_guard lock(list().mutex);
  auto& captures = list().captures;
  auto found = std::find_if(captures.begin(), captures.end(), matches);
  if (found == captures.end()) return;
  if (which == Which::newest) {
    found = std::find_if(captures.rbegin(), captures.rend(), matches).base() - 1;
  }
  captures.erase(found);
  --under_way;
}

void note_context_end(CUcontext context) noexcept {
  if (!any() || context == nullptr) return;
  const std::lock_guard lock(list().mutex);
  under_way -= std::erase_if(list().captures,
                             [&](const Capture& capture) { return capture.context == context; });
}

// The old list is not destroyed: a thread that no longer exists may have been changing it.
void restart_in_child() noexcept {
  new (&list()) List;
  under_way = 0;
}

}  // namespace warmpool::preload::captures
