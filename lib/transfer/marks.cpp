#include "transfer/marks.hpp"

namespace warmpool::transfer {

using driver::api;

Marks::~Marks() {
  for (const Mark& mark : marks_) {
    if (mark.event != nullptr) events_->give_back(mark.event);
  }
}

void Marks::set(std::size_t index) {
  Mark& mark = marks_[index];
  mark.state = State::unrecorded;
  if (events_ == nullptr) return;
  const WaitGate::Pass pass(events_->gate());
  if (!pass) return;
  if (mark.event == nullptr) mark.event = events_->take();
  driver::check(api().event_record(mark.event, stream_), "mark a copy's progress");
  mark.state = State::recorded;
}

void Marks::wait(std::size_t index) {
  Mark& mark = marks_[index];
  if (mark.state == State::passed) return;
  // The pass is not kept during the wait, where it would hold up waits for the device.
  const auto gate_is_open = [&] { return static_cast<bool>(WaitGate::Pass(events_->gate())); };
  if (mark.state == State::recorded && gate_is_open()) {
    driver::check(api().event_synchronize(mark.event), "wait for a copy");
    mark.state = State::passed;
    return;
  }
  driver::check(api().stream_synchronize(stream_), "wait for a copy");
  for (Mark& each : marks_) each.state = State::passed;
}

bool Marks::catch_up_within(std::chrono::nanoseconds patience) {
  set(0);
  Mark& mark = marks_[0];
  if (mark.state != State::recorded) return false;
  const auto deadline = std::chrono::steady_clock::now() + patience;
  for (bool late = false; !late;) {
    // The clock is read first, so that a thread which has lost its core still asks once more.
    late = std::chrono::steady_clock::now() >= deadline;
    const WaitGate::Pass pass(events_->gate());
    const CUresult result = pass ? api().event_query(mark.event) : CUDA_ERROR_NOT_READY;
    if (result == CUDA_ERROR_NOT_READY) continue;
    driver::check(result, "wait for a stream");
    mark.state = State::passed;
    return true;
  }
  return false;
}

void Marks::catch_up_quietly() noexcept {
  // If the wait fails twice, the context is dead and its work has ended anyway.
  if (api().stream_synchronize(stream_) != CUDA_SUCCESS) api().stream_synchronize(stream_);
}

}  // namespace warmpool::transfer
