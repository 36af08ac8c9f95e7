#pragma once

#include <mutex>
#include <vector>

#include "pool/attached_streams.hpp"

namespace warmpool {

// The streams that a pool owns, all attached.
class ReadyStreams {
 public:
  ReadyStreams(Device& device, Arenas& arenas) : device_(device), arenas_(arenas) {}

  // Makes that stream, and those before it, if need be.
  Stream at(std::size_t index);

  // The streams of the context's present life.
  std::vector<Stream> all();
  // The most streams that there have been at once. Asks the driver nothing.
  [[nodiscard]] std::size_t most() const noexcept { return most_.load(std::memory_order_relaxed); }

  void close() noexcept;

 private:
  void notice_reset(const Arena& arena);

  Device& device_;
  Arenas& arenas_;                     // The arenas of device memory.
  std::atomic<std::size_t> most_ = 0;  // Written under the mutex; it guards no data.

  std::mutex mutex_;  // Comes before all of the pool's locks.
  std::uint64_t arena_ = 0;
  std::vector<Stream> streams_;
  // Streams that a reset destroyed stay attached, so that the pool can refuse them without touching
  // their handles.
  std::vector<Stream> lost_to_resets_;
};

}  // namespace warmpool
