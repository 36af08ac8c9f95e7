#include "order/identity.hpp"

#include <atomic>

#include "driver/context.hpp"

namespace warmpool {

ThreadSerial this_thread_serial() noexcept {
  static constinit std::atomic<std::uint64_t> issued = 0;  // Relaxed: it guards no data.
  thread_local constinit ThreadSerial serial = ThreadSerial::none;
  if (serial == ThreadSerial::none) {
    serial = ThreadSerial{issued.fetch_add(1, std::memory_order_relaxed) + 1};
  }
  return serial;
}

StreamStatus query_stream(CUstream handle) {
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  CUresult result = driver::api().stream_is_capturing(handle, &status);
  unsigned long long id = 0;
  if (result == CUDA_SUCCESS) {
    if (status != CU_STREAM_CAPTURE_STATUS_NONE) return {StreamStatus::State::capturing};
    result = driver::api().stream_get_id(handle, &id);
  }
  if (result == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT) return {StreamStatus::State::blocked};
  driver::check(result, "use the stream");
  return {StreamStatus::State::usable, StreamId{id}};
}

StreamRef StreamRef::of(CUstream handle, CUcontext fallback) {
  StreamRef ref{is_legacy(handle) ? CU_STREAM_LEGACY : handle};
  if (is_default(handle)) {
    // Not cuStreamGetCtx, which on the legacy stream would break a blocking stream's capture.
    ref.context = driver::current_context();
    if (ref.context == nullptr) ref.context = fallback;
    if (is_per_thread(handle)) ref.thread = this_thread_serial();
  } else {
    driver::check(driver::api().stream_get_ctx(handle, &ref.context), "find the stream's context");
  }
  return ref;
}

}  // namespace warmpool
