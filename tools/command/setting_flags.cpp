#include "command/setting_flags.hpp"

#include <algorithm>
#include <stdexcept>

#include "base/text.hpp"
#include "command/unused_flags.hpp"
#include "settings/frameworks.hpp"
#include "settings/table.hpp"
#include "settings/values.hpp"
#include "warmpool/error.hpp"

namespace warmpool::command {
namespace {

constexpr const char* kSettingsGroup = "Settings (a flag overrides its variable)";

bool is_usual(const std::string& command, const std::string& name) {
  using settings::is_one_of;
  if (command == "doctor") return is_one_of(name, {"backing", "log-level"});
  if (is_one_of(name, {"limit", "headroom", "warm-up", "save-profile"})) return true;
  return command == "run" ? is_one_of(name, {"stacks", "record", "observe", "summary"})
                          : is_one_of(name, {"backing", "compact", "page-size"});
}

std::string default_in(const std::string& command, const std::string& name) {
  if (command == "run" && name == "backing") return "whole, or auto with --python";
  if (command == "run" && name == "idle-release") return "5s, or off with --python";
  if (command == "replay" && settings::is_one_of(name, {"backing", "limit", "headroom"})) {
    return "as recorded, or else " + Settings().get(name);
  }
  if (name == "driver") return "cuda";
  const std::string value = Settings().get(name);
  return value.empty() ? "none" : value;
}

CLI::Option* add_flag_for(CLI::App& command, const SettingInfo& setting, SettingFlags& flags) {
  const std::string flag = "--" + setting.name;
  const std::string help =
      formatted("{} (default {}) [{}]", setting.help, default_in(command.get_name(), setting.name),
                setting.variable);
  const auto set = [&flags, name = setting.name](const std::string& value) {
    flags.emplace_back(name, value);
  };
  // A switch takes a value too, which `sort_words` supplies if the user has not.
  return command.add_option_function<std::string>(flag, set, help)
      ->type_name(std::string(settings::kind_of_value(setting.name)));
}

}  // namespace

void add_setting_flags(CLI::App& command, SettingFlags& flags, bool describe_all) {
  CLI::Option* sim = command.add_flag_callback(
      "--sim", [&flags] { flags.emplace_back("driver", "sim"); },
      "Use the simulated driver, which needs no GPU");

  std::string others;
  for (const SettingInfo& setting : list_settings()) {
    CLI::Option* option = add_flag_for(command, setting, flags);
    if (setting.name == "driver") option->excludes(sim);
    const bool applies = command.get_name() == "run" || !is_for_the_preload(setting.name);
    const bool described = applies && (describe_all || is_usual(command.get_name(), setting.name));
    option->group(described ? kSettingsGroup : "");
    if (applies && !described) others += (others.empty() ? "--" : ", --") + setting.name;
  }
  if (others.empty()) return;
  command.footer(formatted("More settings, which --help-all describes: {}.\n\n{}", others,
                           command.get_footer()));
}

bool may_stand_alone(const std::string& flag) {
  return flag == "--python" ||
         std::ranges::any_of(list_settings(), [&](const SettingInfo& setting) {
           return flag == "--" + setting.name &&
                  (setting.is_switch || settings::kind_of_value(setting.name).starts_with('['));
         });
}

bool is_value_of(const std::string& flag, const std::string& word) {
  try {
    if (flag == "--python") {
      settings::parse_frameworks(word);
    } else {
      Settings().set(flag.substr(2), word);
    }
    return true;
  } catch (const Error&) {
    return false;
  } catch (const std::invalid_argument&) {
    return false;
  }
}

}  // namespace warmpool::command
