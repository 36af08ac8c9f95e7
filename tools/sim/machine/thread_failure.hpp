// A failure that only the calling thread meets, for tests whose other threads must go on.
#pragma once

#include <cuda.h>

#pragma GCC visibility push(default)

namespace warmpool::sim {

// Makes one call of this thread fail with `error`, after `skip` more. cuCtxPopCurrent and
// cuThreadExchangeStreamCaptureMode do not count: they undo what the thread has just done, and
// nothing could make up for them.
void fail_on_this_thread(CUresult error, unsigned skip);

// Returns whether the failure has happened.
bool stop_failing_on_this_thread();

}  // namespace warmpool::sim

#pragma GCC visibility pop
