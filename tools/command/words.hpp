// Prepares a command line for CLI11, which cannot tell a flag's optional value from the word after
// it.
#pragma once

#include <CLI/CLI.hpp>

#include <string>
#include <vector>

namespace warmpool::command {

struct Words {
  std::vector<std::string> own;  // The subcommand and its arguments, each value joined to its flag.
  std::vector<std::string> program;  // What `run` is to start.
};

// Throws Failure for a subcommand or a flag that `app` does not have, or for a missing value.
Words sort_words(const CLI::App& app, const std::vector<std::string>& typed);

}  // namespace warmpool::command
