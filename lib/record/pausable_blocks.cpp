#include "record/pausable_blocks.hpp"

#include <new>
#include <utility>

namespace warmpool {

void PausableBlocks::record(const recorder::Event& event) noexcept {
  const std::lock_guard lock(mutex_);
  if (event.op == RecordedEvent::Op::free && allocations_.erase(event.address) == 0) return;
  try {
    if (event.op == RecordedEvent::Op::allocate) allocations_[event.address] = event;
  } catch (const std::bad_alloc&) {
    return;  // The block's free is left out too, so the trace stays valid.
  }
  if (!paused_) recorder::record(event);
}

void PausableBlocks::last_free_took(std::uint64_t nanoseconds) noexcept {
  const std::lock_guard lock(mutex_);
  if (!paused_) recorder::last_free_took(nanoseconds);
}

void PausableBlocks::pause() noexcept {
  const std::lock_guard lock(mutex_);
  if (std::exchange(paused_, true)) return;
  for (const auto& [address, allocation] : allocations_)
    recorder::record({.op = RecordedEvent::Op::free, .pool = allocation.pool, .address = address});
}

void PausableBlocks::resume() noexcept {
  const std::lock_guard lock(mutex_);
  if (!std::exchange(paused_, false)) return;
  for (auto& [address, allocation] : allocations_) {
    allocation.stream = recorder::Event::kNoStream;
    allocation.took_nanoseconds = 0;
    recorder::record(allocation);
  }
}

}  // namespace warmpool
