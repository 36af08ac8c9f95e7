#include "order/events.hpp"

namespace warmpool {

using driver::api;

namespace {

CUresult record_here(CUevent event, const StreamRef& stream) {
  if (!stream.is_all()) return api().event_record(event, stream.handle);
  const auto record = api().ctx_record_event;
  return record != nullptr ? record(stream.context, event) : CUDA_ERROR_NOT_SUPPORTED;
}

}  // namespace

CUevent Events::take() {
  {
    const std::lock_guard lock(mutex_);
    if (!idle_.empty()) {
      CUevent event = idle_.back();
      idle_.pop_back();
      return event;
    }
  }
  return create();
}

CUevent Events::create() {
  const driver::Scope scope(context_.handle);
  CUevent event = nullptr;
  driver::check(api().event_create(&event, CU_EVENT_DISABLE_TIMING), "create an event");
  const std::lock_guard lock(mutex_);
  all_.push_back(event);
  idle_.reserve(all_.capacity());
  return event;
}

void Events::give_back(CUevent event) noexcept {
  const std::lock_guard lock(mutex_);
  idle_.push_back(event);
}

void Events::reserve(std::size_t count) {
  while (this->count() < count) give_back(create());
}

std::size_t Events::count() {
  const std::lock_guard lock(mutex_);
  return all_.size();
}

bool Events::record(CUevent event, const StreamRef& stream) {
  const driver::Scope scope(stream.context);
  if (stream.may_begin_capture) return record_beside_captures(event, stream.handle);
  // The stream is queried again, because a capture may have begun since the caller asked. On the
  // legacy stream the record itself would break a blocking stream's capture.
  if (!stream.is_all() && query_stream(stream.handle).state != StreamStatus::State::usable)
    return false;
  const CUresult result = stream.context == context_.handle ? record_here(event, stream)
                                                            : record_across_contexts(event, stream);
  if (result == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT) return false;
  driver::check(result, "record a fence");
  recorded_.fetch_add(1, std::memory_order_relaxed);
  return true;
}

// cuStreamGetId would break a capture, and recording an event does not. An event that has landed in
// a capture says nothing of the stream, and its query fails once that capture has ended.
bool Events::record_beside_captures(CUevent event, CUstream handle) {
  if (!is_idle_of_capture(handle) || api().event_record(event, handle) != CUDA_SUCCESS ||
      !is_idle_of_capture(handle)) {
    return false;
  }
  const CUresult state = api().event_query(event);
  if (state != CUDA_SUCCESS && state != CUDA_ERROR_NOT_READY) return false;
  recorded_.fetch_add(1, std::memory_order_relaxed);
  return true;
}

// An event can be recorded only in its own context, and another context may be destroyed without
// notice, so nothing of it is kept: a short-lived stream of ours waits for it, and is fenced.
CUresult Events::record_across_contexts(CUevent event, const StreamRef& stream) const {
  CUevent theirs = nullptr;
  CUresult result = api().event_create(&theirs, CU_EVENT_DISABLE_TIMING);
  if (result != CUDA_SUCCESS) return result;
  result = api().event_record(theirs, stream.handle);
  if (result == CUDA_SUCCESS) result = api().ctx_push(context_.handle);
  if (result == CUDA_SUCCESS) {
    CUstream bridge = nullptr;
    result = api().stream_create(&bridge, CU_STREAM_NON_BLOCKING);
    if (result == CUDA_SUCCESS) {
      result = api().stream_wait_event(bridge, theirs, 0);
      if (result == CUDA_SUCCESS) result = api().event_record(event, bridge);
      api().stream_destroy(bridge);
    }
    CUcontext popped = nullptr;
    api().ctx_pop(&popped);
  }
  // The event cannot be kept, so a failed destruction is tried again at once.
  if (api().event_destroy(theirs) != CUDA_SUCCESS) api().event_destroy(theirs);
  return result;
}

bool Events::has_finished(CUevent event) const {
  const driver::Scope scope(context_.handle);
  const CUresult result = api().event_query(event);
  if (result == CUDA_ERROR_NOT_READY) return false;
  driver::check(result, "query a fence");
  return true;
}

void Events::destroy_all() noexcept {
  const std::lock_guard lock(mutex_);
  for (CUevent event : all_) api().event_destroy(event);
  all_.clear();
}

}  // namespace warmpool
