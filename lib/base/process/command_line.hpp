#pragma once

#include <string>

namespace warmpool::process {

// The process's command as one line that a shell reads back, or "COMMAND" if it is too long or
// cannot be read. Call it early, since programs overwrite their arguments.
std::string quoted_command_line();

}  // namespace warmpool::process
