#include "sim/machine/this_thread.hpp"

#include <pthread.h>

#include "sim/calls/captures.hpp"
#include "sim/checker/violations.hpp"
#include "sim/machine/state.hpp"

namespace warmpool::sim {
namespace {

constinit thread_local Thread* current = nullptr;

void end_thread(void* /*thread*/) {
  if (in_forked_child()) return;
  if (!current->streams.empty()) {
    const Locked locked;
    for (auto& each : current->streams) leave_capture(each.stream);
  }
  delete current;
  current = nullptr;
}

// A key's destructor runs after those of thread_local objects, which may still call the driver.
pthread_key_t exit_key() {
  static const pthread_key_t key = [] {
    pthread_key_t made{};
    pthread_key_create(&made, end_thread);
    return made;
  }();
  return key;
}

}  // namespace

Thread& this_thread() {
  if (current == nullptr) {
    current = new Thread;
    current->id = new_id();
    pthread_setspecific(exit_key(), current);
  }
  if (const std::uint64_t restarts = state().restarts.get(); current->restarts_seen != restarts) {
    current->restarts_seen = restarts;
    current->contexts.clear();
    current->capture_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
  }
  return *current;
}

Stream& per_thread_stream(Context& context) {
  auto& streams = this_thread().streams;
  const std::uint64_t context_id = context.id.get();
  for (auto& each : streams) {
    if (each.context_id == context_id) return each.stream;
  }
  auto& made = streams.emplace_front();
  made.context_id = context_id;
  made.stream.id.set(new_id());
  made.stream.context.set(&context);
  made.stream.blocking = true;
  return made.stream;
}

}  // namespace warmpool::sim
