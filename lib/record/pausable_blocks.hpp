#pragma once

#include <cstdint>
#include <map>
#include <mutex>

#include "record/trace/recorder.hpp"

namespace warmpool {

// Records the blocks of a region. A trace shows a pause as the free of every block, and a resume as
// the allocation of those that are left, so a free in between must stay out of it.
class PausableBlocks {
 public:
  // Takes an allocation, a failure or a free.
  void record(const recorder::Event& event) noexcept;
  void last_free_took(std::uint64_t nanoseconds) noexcept;

  void pause() noexcept;
  void resume() noexcept;

 private:
  std::mutex mutex_;  // Only the recorder's locks are taken under it.
  bool paused_ = false;
  std::map<std::uint64_t, recorder::Event> allocations_;  // Of the live blocks, by address.
};

}  // namespace warmpool
