// Which programs `early-start` leaves alone.
#pragma once

#include <optional>
#include <string>

namespace warmpool::preload::service {

// Why CUDA must not start before this program asks for it, as far as the program's files show.
std::optional<std::string> obstacle_to_early_start();

}  // namespace warmpool::preload::service
