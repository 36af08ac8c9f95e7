#include "command/unused_flags.hpp"

#include <algorithm>
#include <cstdlib>

#include "base/text.hpp"
#include "settings/values.hpp"

namespace warmpool::command {
namespace {

// Returns null if the setting has an effect.
const char* why_unused(const std::string& command, const std::string& name,
                       const Settings& settings, bool whole_by_default) {
  using settings::is_one_of;
  if (command != "run" && is_for_the_preload(name))
    return "it is for the preload, which is not used";
  if (command == "doctor") {
    const bool unused = is_one_of(name, {"limit", "warm-up", "save-profile", "record",
                                         "snapshot-at-exit", "snapshot-on-oom"});
    return unused ? "the checks do not use it" : nullptr;
  }
  if (command == "replay" && name == "copy-threads") return "a trace has no copies";
  if (is_one_of(name, {"compact", "page-size"}) &&
      (whole_by_default || settings.backing == Backing::whole)) {
    return "the whole backing has no pages; add --backing mapped";
  }
  if (is_one_of(name, {"publish-folder", "publish-mode"}) && !settings.publish)
    return "publishing is off";
  return nullptr;
}

}  // namespace

bool is_for_the_preload(const std::string& setting) {
  return settings::is_one_of(setting, {"free", "stage-copies", "zero", "early-start", "observe"});
}

bool chooses_backing(const SettingFlags& flags) {
  const char* variable = std::getenv("WARMPOOL_BACKING");
  return (variable != nullptr && *variable != '\0') ||
         std::ranges::any_of(flags, [](const auto& flag) { return flag.first == "backing"; });
}

std::vector<std::string> unused_flags(const std::string& command, const SettingFlags& flags,
                                      const Settings& settings) {
  const bool whole_by_default = command == "run" && !chooses_backing(flags);
  std::vector<std::string> warnings;
  for (const auto& [name, value] : flags) {
    const char* reason = why_unused(command, name, settings, whole_by_default);
    if (reason != nullptr && settings.get(name) != Settings().get(name)) {
      warnings.push_back(formatted("--{} has no effect on `{}`: {}", name, command, reason));
    }
  }
  return warnings;
}

}  // namespace warmpool::command
