// The texts of `summary` and `observe`.
#pragma once

#include <string>

namespace warmpool::preload {

std::string report();

// For a command none of whose calls was intercepted.
std::string report_of_nothing();

}  // namespace warmpool::preload
