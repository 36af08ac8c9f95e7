#pragma once

namespace warmpool {

// How far an allocation may go. Each level may do all that the one before it may.
enum class Effort {
  rehearsal,  // Gives no block. A warm-up uses it to bring a miss's code into the CPU's caches.
  no_growth,
  no_wait,
  full,
  warm_up,  // May pass the bound on reserved memory.
};

}  // namespace warmpool
