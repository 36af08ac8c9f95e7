// Which settings go with `observe`, which has no pool.
#include <algorithm>
#include <array>
#include <cstdlib>

#include "base/failure.hpp"
#include "settings/table.hpp"
#include "settings/values.hpp"

namespace warmpool::settings {
namespace {

// A site may say once where all its processes publish, which does not ask that they do.
constexpr std::array<std::string_view, 9> kHeededByObserve = {
    "observe",  "summary", "record",         "idle-release", "log-level",
    "log-file", "driver",  "publish-folder", "publish-mode"};

bool asks_for_a_pool(const Settings& settings, const std::string& name) {
  if (std::ranges::count(kHeededByObserve, name) != 0) return false;
  if (name == "stacks" && !settings.record.empty()) return false;
  // These values ask for nothing, or for what the driver does by itself.
  return !is_one_of(settings.get(name), {"", "off", "none", "whole", "wait"});
}

}  // namespace

void refuse_what_observe_ignores(const Settings& settings) {
  if (!settings.observe) return;
  for (const SettingInfo& setting : list_settings()) {
    const char* value = std::getenv(setting.variable.c_str());
    if (value == nullptr || bare(value).empty() || !asks_for_a_pool(settings, setting.name))
      continue;
    fail(Code::invalid_value, "observe pools nothing, so it would ignore --" + setting.name + " (" +
                                  setting.variable +
                                  ")\n  leave that out, or use --summary in place of --observe");
  }
}

}  // namespace warmpool::settings
