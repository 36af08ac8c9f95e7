#include "api/owner/conflict.hpp"

#include <dlfcn.h>

#include <atomic>

#include "base/log.hpp"
#include "base/printable.hpp"
#include "base/text.hpp"
#include "settings/table.hpp"

namespace warmpool::owner {
namespace {

std::string file_of(const Table& table) {
  Dl_info found{};
  const bool named = dladdr(&table, &found) != 0 && found.dli_fname != nullptr;
  return named ? printable(found.dli_fname) : "another file";
}

Settings wanted_settings() {
  Settings settings = Settings::from_environment();
  settings::apply_to_log(settings);
  return settings;
}

// Gives a line for each setting that differs.
std::string differences(const Settings& wanted, const SettingTexts& owners) {
  std::string lines;
  for (const SettingInfo& setting : list_settings()) {
    const auto known = owners.find(setting.name);
    const std::string theirs = known != owners.end() ? known->second : Settings{}.get(setting.name);
    const std::string ours = wanted.get(setting.name);
    // With no driver named, a pool takes the process's.
    if (theirs == ours || (setting.name == "driver" && (theirs.empty() || ours.empty()))) continue;
    lines += "\n  " + setting.name + " is " + excerpt(theirs) + ", not " + excerpt(ours);
  }
  return lines;
}

}  // namespace

void warn_if_settings_differ(const Table& owner, const SettingTexts& owners) {
  static constinit std::atomic<bool> warned = false;  // It guards no data.
  std::string lines;
  try {
    lines = differences(wanted_settings(), owners);
  } catch (const Error& error) {
    lines = std::string("\n  ") + error.what();
  }
  if (lines.empty() || warned.exchange(true)) return;
  log::write(LogLevel::warn, "the default pool has the settings of its owner, " + file_of(owner) +
                                 ", not those of " + file_of(own_table) + lines +
                                 "\n  to have both agree, set the WARMPOOL_* variables before the "
                                 "program starts");
}

void warn_of_version(const Table& other) noexcept {
  try {
    wanted_settings();
    log::write(LogLevel::warn,
               formatted("{} cannot share the default pools of {}: their interfaces have versions "
                         "{} and {}\n  each has its own memory, limit and statistics; build both "
                         "with the same release of warmpool",
                         file_of(own_table), file_of(other), kVersion, other.version));
  } catch (...) {
    log::write_current_exception(LogLevel::info);  // Making the pool will meet the same failure.
  }
}

}  // namespace warmpool::owner
