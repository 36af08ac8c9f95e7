// `early-start`: a thread starts CUDA and follows the profile while the program sets itself up.
#pragma once

namespace warmpool::preload::service {

// Call it when the program has retained or created a context. It waits for the early start, and
// gives up that start's hold on the primary context, which then lives only as long as the program
// wants it to.
void hand_over_early_start() noexcept;

}  // namespace warmpool::preload::service
