// What the driver keeps for each host thread.
#pragma once

#include <cstdint>
#include <list>
#include <vector>

#include "sim/machine/objects.hpp"

namespace warmpool::sim {

struct Thread {
  struct DefaultStream {
    std::uint64_t context_id = 0;
    Stream stream;
  };

  std::uint64_t id = 0;
  std::uint64_t restarts_seen = 0;
  std::vector<Context*> contexts;  // The current one is last.
  CUstreamCaptureMode capture_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
  std::list<DefaultStream> streams;
};

// These take no lock, and work in thread_local destructors.
Thread& this_thread();
Stream& per_thread_stream(Context& context);

}  // namespace warmpool::sim
