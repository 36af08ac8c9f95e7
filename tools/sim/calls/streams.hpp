// Streams and the order that they give. All but `find_stream` need the lock.
#pragma once

#include "sim/machine/objects.hpp"

namespace warmpool::sim {

// Resolves the default handles too. The stream's context is usable.
Stream& find_stream(CUstream handle);

// As `find_stream`, for a call that puts something in the stream: it fails beside a capture that
// the legacy stream would have to wait for, and in an invalidated capture.
Stream& stream_for_work(CUstream handle);

void open_stream(Stream& stream, Context& context, bool blocking);
void close_stream(Stream& stream);

inline bool is_legacy(const Stream& stream) { return &stream == &stream.context.get()->legacy; }

// Orders the legacy stream and the blocking ones after each other. It comes before anything is
// put in a stream.
void follow_implicit_order(Stream& stream);

Tick queue_tick(Stream& stream);
void queue_wait(Stream& stream, const Clock& work);

// All that a wait on the stream covers.
Clock work_of(const Stream& stream);

}  // namespace warmpool::sim
