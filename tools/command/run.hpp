// `warmpool run`: becomes a command, with the preload in its environment.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "warmpool/settings.hpp"

namespace warmpool::command {

using SettingFlags = std::vector<std::pair<std::string, std::string>>;  // Names and values.

struct RunOptions {
  std::vector<std::string> command;
  SettingFlags flags;
  std::string frameworks = "off";  // The setting `python`. Unless it is off, there is no preload.
  bool has_python_flag = false;
};

// `settings` already has the flags applied. Throws Failure if the command cannot be started.
[[noreturn]] void run_preloaded(const RunOptions& options, const Settings& settings);

}  // namespace warmpool::command
