#pragma once

#include <optional>
#include <string>

namespace warmpool::command {

// Why the program that execvp would start ignores LD_PRELOAD, as in "is statically linked".
std::optional<std::string> obstacle_to_preload(const std::string& command);

// The Python that the command is, or that its `#!` line names, if that Python lacks the warmpool
// package. It starts that Python to ask.
std::optional<std::string> python_without_package(const std::string& command);

}  // namespace warmpool::command
