// Which stream a handle means. A stream is its id: handles are recycled while work still runs.
#pragma once

#include <cstdint>

#include "driver/driver.hpp"

namespace warmpool {

enum class StreamId : std::uint64_t {
  none = UINT64_MAX,
  streamless = UINT64_MAX - 1,  // Stands for calls that give no stream.
};

// Unlike a thread's id, never reused.
enum class ThreadSerial : std::uint64_t { none = 0 };
ThreadSerial this_thread_serial() noexcept;

inline bool is_legacy(CUstream handle) { return handle == nullptr || handle == CU_STREAM_LEGACY; }
inline bool is_per_thread(CUstream handle) { return handle == CU_STREAM_PER_THREAD; }
inline bool is_default(CUstream handle) { return is_legacy(handle) || is_per_thread(handle); }

// False for any failure too, which `query_stream` then explains.
inline bool is_idle_of_capture(CUstream handle) noexcept {
  CUstreamCaptureStatus status;  // NOLINT(cppcoreguidelines-init-variables): the call sets it
  return driver::api().stream_is_capturing(handle, &status) == CUDA_SUCCESS &&
         status == CU_STREAM_CAPTURE_STATUS_NONE;
}

// Identifies a stream for the fast path. Gives `none` for a capture or a failure.
inline StreamId identify(CUstream handle) noexcept {
  // Asked first: cuStreamGetId on a capturing stream would invalidate the capture.
  if (!is_idle_of_capture(handle)) return StreamId::none;
  unsigned long long id;  // NOLINT(cppcoreguidelines-init-variables): the call sets it
  return driver::api().stream_get_id(handle, &id) == CUDA_SUCCESS ? StreamId{id} : StreamId::none;
}

struct StreamStatus {
  enum class State {
    usable,
    capturing,
    blocked,  // The legacy stream while a blocking stream captures: any use breaks that capture.
  };

  State state = State::usable;
  StreamId id = StreamId::none;  // Only of a usable stream.
};

// Identifies a stream for the slow path. Throws for a failure.
StreamStatus query_stream(CUstream handle);

// A handle, with what it takes to mean the same stream later and elsewhere: a default stream's
// handle means another stream in another context or thread.
struct StreamRef {
  CUstream handle = nullptr;
  CUcontext context = nullptr;
  ThreadSerial thread = ThreadSerial::none;  // Only of the per-thread stream.
  // The program has not passed the stream to this call, so another thread may be beginning a
  // capture on it.
  bool may_begin_capture = false;

  // With no context current, a default stream is taken to be `fallback`'s. Breaks no capture.
  static StreamRef of(CUstream handle, CUcontext fallback);

  // Stands for all of a context's streams. Fencing it needs cuCtxRecordEvent, and no capture.
  static StreamRef all_of(CUcontext context) noexcept { return {pointer_for_all(), context}; }
  [[nodiscard]] bool is_all() const noexcept { return handle == pointer_for_all(); }

  // Whether this thread can name the stream, once `context` is current.
  [[nodiscard]] bool is_reachable() const noexcept {
    return thread == ThreadSerial::none || thread == this_thread_serial();
  }

  bool operator==(const StreamRef&) const = default;

 private:
  static CUstream pointer_for_all() noexcept { return reinterpret_cast<CUstream>(UINTPTR_MAX); }
};

}  // namespace warmpool
