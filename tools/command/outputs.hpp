#pragma once

#include "warmpool/settings.hpp"

namespace warmpool::command {

// Throws Failure if a file that the settings ask for could not be written. The library would find
// that out only during or after the work, and would only warn.
void check_outputs(const Settings& settings);

}  // namespace warmpool::command
