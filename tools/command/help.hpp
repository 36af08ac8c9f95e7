// How the help looks.
#pragma once

#include <CLI/CLI.hpp>

namespace warmpool::command {

// Gives the help of `app`, and of the subcommands added later, examples and lines of 80 columns.
void format_help_of(CLI::App& app);

}  // namespace warmpool::command
