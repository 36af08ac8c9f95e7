#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include "driver/context.hpp"

namespace warmpool {

// Numbers the context-wide waits that all pools make in one context.
//
// Note [Waits as fences]: no event can be recorded or queried during such a wait, and threads that
// wait in a loop may leave no gap. But each wait finishes all that was queued before it began, so a
// stream that cannot fence notes the count of waits instead, and the next wait serves as its fence.
class WaitLog {
 public:
  enum class Count : std::uint64_t {};

  static std::shared_ptr<WaitLog> of(const driver::Context& context);

  [[nodiscard]] Count begun() const noexcept { return Count{begun_.load()}; }
  // Whether a wait has ended that began after `begun` gave that count.
  [[nodiscard]] bool has_waited_since(Count count) const noexcept {
    return Count{ended_.load()} > count;
  }

  // Called around a wait. `end` is left out if the wait fails.
  Count begin() noexcept { return Count{++begun_}; }
  void end(Count wait) noexcept;

 private:
  // Sequentially consistent, so that work queued before `begun` is read comes before a later wait.
  std::atomic<std::uint64_t> begun_ = 0;
  std::atomic<std::uint64_t> ended_ = 0;  // The highest number of a wait that has ended.
};

}  // namespace warmpool
