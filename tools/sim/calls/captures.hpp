// Stream captures, and the calls that break them. All but `would_join_capture` need the lock.
#pragma once

#include "sim/machine/objects.hpp"

namespace warmpool::sim {

Capture* find_capture(std::uint64_t id);
void invalidate(Capture& capture);

void add_node(Stream& stream, const Work& work);
void wait_in_capture(Stream& stream, const Event& event);

// These end the captures of a stream or a context that is being destroyed.
void leave_capture(Stream& stream);
void abandon_captures(const Context& context);

// Whether this is the legacy stream while a blocking stream captures.
bool would_join_capture(const Stream& stream);

// Each of these invalidates the captures that forbid the running call, and then ends the call.
void forbid_implicit_capture(const Stream& stream);
void forbid_capture_on(const Stream& stream);
void forbid_captures_in(const Context& context);
void forbid_unsafe_call();  // By the modes of this thread and of the captures.

}  // namespace warmpool::sim
