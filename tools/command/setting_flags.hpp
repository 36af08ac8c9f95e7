// The flags of `run`, `replay` and `doctor` that are settings.
#pragma once

#include <CLI/CLI.hpp>

#include <string>

#include "command/run.hpp"

namespace warmpool::command {

// The help describes the command's usual settings, and only names the rest unless `describe_all`.
void add_setting_flags(CLI::App& command, SettingFlags& flags, bool describe_all);

// Whether `flag`, such as "--stacks", means "on" when it has no value.
bool may_stand_alone(const std::string& flag);
bool is_value_of(const std::string& flag, const std::string& word);

}  // namespace warmpool::command
