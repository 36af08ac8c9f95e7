// The report that the settings `summary` and `observe` ask for.
#pragma once

#include <string>

namespace warmpool::preload {

std::string report();

// The report for a command none of whose calls was intercepted.
std::string report_of_nothing();

}  // namespace warmpool::preload
