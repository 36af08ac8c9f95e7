#pragma once

#include <chrono>
#include <vector>

#include "pool/heaps/stream_heap.hpp"

namespace warmpool {

// The freed memory that will finish with no further call on its streams, as seen at one moment.
class InFlight {
 public:
  using Duration = std::chrono::steady_clock::duration;

  // How long a miss waits for a stream that finishes nothing, below the pool's bound and at it.
  static constexpr Duration kBriefPatience = std::chrono::milliseconds(10);
  static constexpr Duration kLongPatience = std::chrono::seconds(1);

  explicit InFlight(Bytes in_no_heap) : bytes_(in_no_heap) {}

  // `reached` is how far the stream has finished, and `goal` how far it will get.
  void add(StreamPoint reached, Epoch goal, Bytes bytes) {
    streams_.push_back({std::move(reached), goal});
    bytes_ += bytes;
  }

  [[nodiscard]] Bytes bytes() const noexcept { return streams_.empty() ? 0 : bytes_; }

  // Waits until one of the streams finishes something more. It gives up on a stream that has
  // finished nothing for `patience`, whose kernel may be waiting for this very thread, and returns
  // false when it has no stream left to wait for. Call it with no lock held.
  bool await_progress(Duration patience);

 private:
  struct Awaited {
    StreamPoint reached;
    Epoch goal = Epoch::finished;
  };

  std::vector<Awaited> streams_;
  Bytes bytes_;
};

}  // namespace warmpool
