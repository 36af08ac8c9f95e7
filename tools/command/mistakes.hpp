// The errors for a mistyped command line. Each says what was probably meant.
#pragma once

#include <CLI/CLI.hpp>

#include <string>
#include <vector>

#include "term/exit_status.hpp"

namespace warmpool::command {

// `cause`, and where to find the help for `command`.
Failure mistake_in(const CLI::App& command, const std::string& cause);

// `typed` is the whole command line, and may be empty.
Failure unknown_command(const CLI::App& app, const std::vector<std::string>& typed);
Failure unknown_flag(const CLI::App& command, const std::string& word);
Failure missing_value(const CLI::App& command, const CLI::Option& flag);

}  // namespace warmpool::command
