#include "command/run.hpp"

#include <strings.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <iostream>

#include "base/layout.hpp"
#include "base/paths.hpp"
#include "base/printable.hpp"
#include "command/executable.hpp"
#include "settings/frameworks.hpp"
#include "settings/table.hpp"
#include "settings/values.hpp"
#include "term/exit_status.hpp"
#include "warmpool/error.hpp"

namespace warmpool::command {
namespace {

namespace fs = std::filesystem;

constexpr std::array kFileSettings = {"log-file", "warm-up",          "save-profile",
                                      "record",   "snapshot-at-exit", "snapshot-on-oom"};

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

fs::path find_library(const char* name) {
  if (const auto found = find_companion(name)) return *found;
  throw Failure(ExitStatus::failed, "cannot find " + printable(describe_search(name)) +
                                        "\n  keep the folders bin and lib side by side");
}

// The loader's lists have no way to quote their separators.
void search_first_in(const fs::path& folder) {
  if (folder.native().find_first_of(":;") != std::string::npos) {
    throw Failure(ExitStatus::failed,
                  "cannot load libraries from " + printable(folder.native()) +
                      ": the loader would split that path at its colon or semicolon\n"
                      "  move warmpool to a folder without one");
  }
  const std::string others = variable("LD_LIBRARY_PATH");
  setenv("LD_LIBRARY_PATH", (folder.native() + (others.empty() ? "" : ":" + others)).c_str(), 1);
}

// Where the driver's entry begins in a list for LD_PRELOAD, or npos.
std::size_t place_of_driver(const std::string& list) {
  for (std::size_t begin = 0; begin < list.size();) {
    const std::size_t end = std::min(list.find_first_of(" :", begin), list.size());
    const fs::path entry = list.substr(begin, end - begin);
    if (entry.filename().native().starts_with("libcuda.so")) return begin;
    begin = end + 1;
  }
  return std::string::npos;
}

// The preload goes last in LD_PRELOAD, because a sanitizer must be first and other interposers'
// calls must reach the hooks. But it goes before a listed driver, or linked calls would bypass the
// hooks.
void add_preload() {
  fs::path library = find_library("libwarmpool-preload.so");
  // LD_PRELOAD is also split at spaces, but LD_LIBRARY_PATH is not.
  if (library.native().find_first_of(" :") != std::string::npos) {
    search_first_in(library.parent_path());
    library = library.filename();
  }
  std::string list = variable("LD_PRELOAD");
  const std::size_t driver = place_of_driver(list);
  const std::string before = ":" + list.substr(0, driver) + ":";
  if (before.find(":" + library.native() + ":") != std::string::npos) return;
  if (driver != std::string::npos) {
    list.insert(driver, library.native() + ":");
  } else {
    list += (list.empty() ? "" : ":") + library.native();
  }
  setenv("LD_PRELOAD", list.c_str(), 1);
}

// The preload sets the same option as a default, but a program's own defaults would override it.
void let_address_sanitizer_start() {
  const std::string others = variable("ASAN_OPTIONS");
  if (others.find("verify_asan_link_order") != std::string::npos) return;
  setenv("ASAN_OPTIONS", ("verify_asan_link_order=0:" + others).c_str(), 1);
}

bool takes_pattern(const std::string& name) {
  return std::count(kFileSettings.begin(), kFileSettings.end(), name) != 0;
}

bool names_a_file(const std::string& name, const std::string& value) {
  // Without a slash, `driver` is a word or a name for the loader to search for.
  if (name == "driver") return value.find('/') != std::string::npos;
  if (name == "publish-folder") return !value.empty() && value[0] != '/';
  if (name == "snapshot-on-oom" && (value == "auto" || value == "off")) return false;
  if (name == "warm-up" && settings::size_with_unit(value)) return false;
  return takes_pattern(name) && !value.empty();
}

void export_settings(const SettingFlags& flags, const Settings& settings) {
  for (const SettingInfo& setting : list_settings()) {
    for (const auto& [name, value] : flags) {
      if (name != setting.name) continue;
      // The pool's advice names the variable, and following it would otherwise change nothing.
      const char* const inherited = std::getenv(setting.variable.c_str());
      if (inherited != nullptr && *inherited != '\0' && value != inherited) {
        std::cerr << "warmpool: --" << name << " overrides " << setting.variable << '='
                  << printable(inherited) << '\n';
      }
      setenv(setting.variable.c_str(), value.c_str(), 1);
    }
    // The command's children may work in other folders.
    if (const std::string value = settings.get(setting.name); names_a_file(setting.name, value)) {
      const std::string whole =
          takes_pattern(setting.name) ? paths::absolute(value) : fs::absolute(value).string();
      setenv(setting.variable.c_str(), whole.c_str(), 1);
    }
  }
}

// A program that links the library statically could not find the simulated driver by its word.
void use_simulated_driver() {
  const fs::path driver = find_library(kSimulatedDriver);
  search_first_in(driver.parent_path());
  setenv("WARMPOOL_DRIVER", driver.c_str(), 1);
}

// Returns a warning, or nothing.
std::string set_up_preload(const std::string& program) {
  add_preload();
  let_address_sanitizer_start();
  const auto obstacle = obstacle_to_preload(program);
  if (!obstacle) return "";
  return excerpt(program) + ' ' + *obstacle +
         ", so it ignores LD_PRELOAD and runs without the pool";
}

// Returns a warning, or nothing. The frameworks call the pool themselves, and a preload beneath
// them would own that pool and give it the preload's defaults.
std::string set_up_python(const RunOptions& options, const Settings& settings) {
  if (settings.observe) {
    throw Failure(
        ExitStatus::bad_input,
        "--observe pools nothing, and --python installs the pool\n  leave one of them out");
  }
  if (const auto python = python_without_package(options.command.front())) {
    return printable(*python) +
           " lacks the warmpool package, so it runs without the pool; install the package there";
  }
  if (options.has_python_flag) return "";
  return "WARMPOOL_PYTHON is set, so only Python gets the pool; --python=off uses the preload";
}

[[noreturn]] void become(std::vector<std::string> command) {
  std::vector<char*> arguments(command.size() + 1);
  for (std::size_t i = 0; i < command.size(); ++i) arguments[i] = command[i].data();
  execvp(arguments[0], arguments.data());
  const int error = errno;
  const bool searched = error == ENOENT && command[0].find('/') == std::string::npos;
  throw Failure(error == ENOENT ? ExitStatus::not_found : ExitStatus::cannot_execute,
                "cannot run " + excerpt(command[0]) + ": " +
                    (searched ? "command not found" : std::strerror(error)));
}

}  // namespace

void run_preloaded(const RunOptions& options, const Settings& settings) {
  if (!settings.record.empty() || !settings.snapshot_at_exit.empty() ||
      names_a_file("snapshot-on-oom", settings.get("snapshot-on-oom"))) {
    paths::begin_run();
  }
  export_settings(options.flags, settings);
  if (options.has_python_flag) setenv(settings::kPythonVariable, options.frameworks.c_str(), 1);
  try {
    settings::refuse_what_observe_ignores(settings);
  } catch (const Error& error) {
    throw Failure(ExitStatus::bad_input, error.what());
  }
  const std::string warning = options.frameworks == "off" ? set_up_preload(options.command.front())
                                                          : set_up_python(options, settings);
  if (strcasecmp(settings.driver.c_str(), "sim") == 0) use_simulated_driver();
  if (!warning.empty() && settings.log_level.value_or(LogLevel::warn) >= LogLevel::warn) {
    std::cerr << "warmpool: " << warning << '\n';
  }
  become(options.command);
}

}  // namespace warmpool::command
