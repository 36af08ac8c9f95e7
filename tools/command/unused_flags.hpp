// Finds the flags that would have no effect, so that none is ignored in silence.
#pragma once

#include <string>
#include <vector>

#include "command/run.hpp"
#include "warmpool/settings.hpp"

namespace warmpool::command {

bool is_for_the_preload(const std::string& setting);

// Whether a flag or a variable gives the setting `backing`.
bool chooses_backing(const SettingFlags& flags);

// A warning for each such flag. `command` is "run", "run --python", "replay" or "doctor". Variables
// give no warning, since they are set for many programs at once.
std::vector<std::string> unused_flags(const std::string& command, const SettingFlags& flags,
                                      const Settings& settings);

}  // namespace warmpool::command
