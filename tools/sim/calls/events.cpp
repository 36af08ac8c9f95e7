#include "sim/calls/captures.hpp"
#include "sim/calls/contexts.hpp"
#include "sim/calls/ordered_pools.hpp"
#include "sim/calls/streams.hpp"
#include "sim/machine/progress.hpp"
#include "sim/machine/state.hpp"

namespace warmpool::sim {
namespace {

Event& find_event(CUevent handle) {
  Event& event = find_object(state().events, handle, "event");
  require_usable(*event.context);
  return event;
}

// The real driver holds a lock of the context's while cuMemFree waits, and recording needs it.
Event& event_to_record(CUevent handle) {
  const Context* context = find_event(handle).context;
  block_while([&] { return context->waiting_frees > 0; });
  return find_event(handle);
}

Event& event_to_wait_for(CUevent handle) {
  Event& event = find_event(handle);
  if (event.capture_id != 0) {
    if (Capture* capture = find_capture(event.capture_id)) invalidate(*capture);
    throw Failure{CUDA_ERROR_CAPTURED_EVENT};
  }
  forbid_unsafe_call();
  return event;
}

void record(Event& event, const Clock& work) {
  event.recorded = true;
  event.refusals = 0;
  event.capture_id = 0;
  event.clock = {};
  event.clock.join(work);
}

}  // namespace

WARMPOOL_SIM_API CUresult cuEventCreate(CUevent* handle, unsigned /*flags*/) {
  return locked_call("cuEventCreate", [&] {
    Context& context = usable_context();
    required(handle) = new_handle<CUevent>();
    state().events[*handle].context = &context;
  });
}

WARMPOOL_SIM_API CUresult cuEventDestroy_v2(CUevent handle) {
  return locked_call("cuEventDestroy", [&] {
    find_event(handle);
    state().events.erase(handle);
  });
}

WARMPOOL_SIM_API CUresult cuEventRecord(CUevent handle, CUstream stream_handle) {
  return locked_call("cuEventRecord", [&] {
    Event& event = event_to_record(handle);
    Stream& stream = stream_for_work(stream_handle);
    require(event.context == stream.context.get(), CUDA_ERROR_INVALID_HANDLE);
    if (stream.capture != nullptr) {
      event.capture_id = stream.capture->id;
      event.frontier = stream.frontier;
      return;
    }
    follow_implicit_order(stream);
    record(event, stream.clock);
  });
}

WARMPOOL_SIM_API CUresult cuCtxRecordEvent(CUcontext handle, CUevent event_handle) {
  return locked_call("cuCtxRecordEvent", [&] {
    Event& event = event_to_record(event_handle);
    Context& context = usable_context(handle);
    require(event.context == &context, CUDA_ERROR_INVALID_HANDLE);
    forbid_captures_in(context);
    record(event, context.queued);
  });
}

WARMPOOL_SIM_API CUresult cuEventQuery(CUevent handle) {
  return locked_call("cuEventQuery", [&] {
    Event& event = event_to_wait_for(handle);
    return poll(event.clock, event.refusals) ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
  });
}

WARMPOOL_SIM_API CUresult cuEventSynchronize(CUevent handle) {
  return locked_call("cuEventSynchronize", [&] {
    const Event& event = event_to_wait_for(handle);
    wait(event.clock, *event.context);
    release_above_thresholds();
  });
}

WARMPOOL_SIM_API CUresult cuStreamWaitEvent(CUstream stream_handle, CUevent handle,
                                            unsigned flags) {
  return locked_call("cuStreamWaitEvent", [&] {
    require(flags == 0, CUDA_ERROR_NOT_SUPPORTED);
    Stream& stream = stream_for_work(stream_handle);
    const Event& event = find_event(handle);
    if (event.capture_id != 0) {
      wait_in_capture(stream, event);
    } else if (stream.capture == nullptr) {
      queue_wait(stream, event.clock);
    } else if (event.recorded) {
      invalidate(*stream.capture);
      throw Failure{CUDA_ERROR_STREAM_CAPTURE_ISOLATION};
    }
  });
}

}  // namespace warmpool::sim
