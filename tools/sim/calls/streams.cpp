#include "sim/calls/streams.hpp"

#include "sim/calls/captures.hpp"
#include "sim/calls/contexts.hpp"
#include "sim/calls/ordered_pools.hpp"
#include "sim/machine/progress.hpp"
#include "sim/machine/state.hpp"
#include "sim/machine/this_thread.hpp"

namespace warmpool::sim {
namespace {

bool is_default(CUstream handle) {
  return handle == nullptr || handle == CU_STREAM_LEGACY || handle == CU_STREAM_PER_THREAD;
}

Stream& find_created_stream(CUstream handle) {
  Stream* stream = state().streams.find(handle);
  if (stream == nullptr || stream->id.get() == 0) {
    reject("stream", handle, CUDA_ERROR_INVALID_HANDLE);
  }
  return *stream;
}

Stream& stream_to_wait_for(CUstream handle) {
  Stream& stream = stream_for_work(handle);
  forbid_capture_on(stream);
  forbid_unsafe_call();
  return stream;
}

}  // namespace

Stream& find_stream(CUstream handle) {
  if (is_default(handle)) {
    Context& context = usable_context();
    return handle == CU_STREAM_PER_THREAD ? per_thread_stream(context) : context.legacy;
  }
  Stream& stream = find_created_stream(handle);
  require_usable(*stream.context.get());
  return stream;
}

Stream& stream_for_work(CUstream handle) {
  Stream& stream = find_stream(handle);
  forbid_implicit_capture(stream);
  require(stream.capture_status.get() != CU_STREAM_CAPTURE_STATUS_INVALIDATED,
          CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  return stream;
}

void open_stream(Stream& stream, Context& context, bool blocking) {
  stream.context.set(&context);
  stream.blocking = blocking;
  stream.clock = {};
  stream.legacy_seen = 0;
  stream.id.set(new_id());
}

void close_stream(Stream& stream) {
  leave_capture(stream);
  stream.id.set(0);
  stream.clock = {};
}

void follow_implicit_order(Stream& stream) {
  Context& context = *stream.context.get();
  if (is_legacy(stream)) {
    stream.clock.join(context.before_legacy);
    context.before_legacy = {};
    ++context.legacy_calls;
  } else if (stream.blocking && stream.legacy_seen != context.legacy_calls) {
    stream.clock.join(context.legacy.clock);
    stream.legacy_seen = context.legacy_calls;
  }
}

Tick queue_tick(Stream& stream) {
  follow_implicit_order(stream);
  Context& context = *stream.context.get();
  const Tick& tick = stream.clock.advance();
  context.queued.add(tick);
  if (stream.blocking && !is_legacy(stream)) context.before_legacy.add(tick);
  return tick;
}

void queue_wait(Stream& stream, const Clock& work) {
  follow_implicit_order(stream);
  Context& context = *stream.context.get();
  stream.clock.join(work);
  context.queued.join(work);
  if (stream.blocking && !is_legacy(stream)) context.before_legacy.join(work);
}

Clock work_of(const Stream& stream) {
  Clock work;
  work.join(stream.clock);
  if (is_legacy(stream)) work.join(stream.context.get()->before_legacy);
  return work;
}

WARMPOOL_SIM_API CUresult cuStreamCreate(CUstream* handle, unsigned flags) {
  return locked_call("cuStreamCreate", [&] {
    require(handle != nullptr && flags <= CU_STREAM_NON_BLOCKING);
    Context& context = usable_context();
    Stream& stream = state().streams.take();
    open_stream(stream, context, flags == CU_STREAM_DEFAULT);
    *handle = stream.handle;
  });
}

WARMPOOL_SIM_API CUresult cuStreamDestroy_v2(CUstream handle) {
  return locked_call("cuStreamDestroy", [&] {
    require(!is_default(handle), CUDA_ERROR_INVALID_HANDLE);
    Stream& stream = find_stream(handle);
    close_stream(stream);
    state().streams.recycle(stream);
  });
}

WARMPOOL_SIM_API CUresult cuStreamGetId(CUstream handle, unsigned long long* id) {
  return lock_free_call("cuStreamGetId", [&] {
    Stream& stream = find_stream(handle);
    if (stream.capture_status.get() != CU_STREAM_CAPTURE_STATUS_NONE ||
        would_join_capture(stream)) {
      const Locked locked;
      forbid_implicit_capture(stream);
      forbid_capture_on(stream);
    }
    required(id) = stream.id.get();
  });
}

WARMPOOL_SIM_API CUresult cuStreamGetCtx(CUstream handle, CUcontext* context) {
  return lock_free_call("cuStreamGetCtx", [&] {
    const Stream& stream = find_stream(handle);
    if (would_join_capture(stream)) {
      const Locked locked;
      forbid_implicit_capture(stream);
    }
    required(context) = stream.context.get()->handle;
  });
}

WARMPOOL_SIM_API CUresult cuStreamIsCapturing(CUstream handle, CUstreamCaptureStatus* status) {
  return lock_free_call("cuStreamIsCapturing", [&] {
    const Stream& stream = find_stream(handle);
    if (would_join_capture(stream)) return CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
    required(status) = stream.capture_status.get();
    return CUDA_SUCCESS;
  });
}

WARMPOOL_SIM_API CUresult cuStreamQuery(CUstream handle) {
  return locked_call("cuStreamQuery", [&] {
    Stream& stream = stream_to_wait_for(handle);
    Clock work = work_of(stream);
    return poll(work, stream.refusals) ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
  });
}

WARMPOOL_SIM_API CUresult cuStreamSynchronize(CUstream handle) {
  return locked_call("cuStreamSynchronize", [&] {
    const Stream& stream = stream_to_wait_for(handle);
    wait(work_of(stream), *stream.context.get());
    release_above_thresholds();
  });
}

}  // namespace warmpool::sim
