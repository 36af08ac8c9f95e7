#pragma once

#include <chrono>
#include <vector>

#include "pool/stream_heap.hpp"

namespace warmpool {

// The freed memory that will finish with no further call on its streams, as seen at one moment.
class InFlight {
 public:
  using Duration = std::chrono::steady_clock::duration;

  explicit InFlight(Bytes in_no_heap) : bytes_(in_no_heap) {}

  // `reached` is how far the stream has finished.
  void add(StreamPoint reached, Bytes bytes) {
    streams_.push_back(std::move(reached));
    bytes_ += bytes;
  }

  [[nodiscard]] Bytes bytes() const noexcept { return streams_.empty() ? 0 : bytes_; }

  // Waits until one of the streams finishes something more. It gives up on a stream that has
  // finished nothing for `patience`, whose kernel may be waiting for this very thread, and returns
  // false when it has given up on all. Call it with no lock held.
  bool await_progress(Duration patience);

 private:
  std::vector<StreamPoint> streams_;
  Bytes bytes_;
};

}  // namespace warmpool
