// Whether the program has ever given advice on managed memory, or attached it to a stream. Until it
// has, a freed block has nothing that its next owner must be rid of, which saves each allocation
// four driver calls or more.
#pragma once

#include <atomic>

namespace warmpool::preload::managed_hints {

// Set before the driver gets a hint. The pool's locks order that before the block's next owner.
inline constinit std::atomic<bool> were_given = false;

}  // namespace warmpool::preload::managed_hints
