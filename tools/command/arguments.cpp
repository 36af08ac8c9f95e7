#include "command/arguments.hpp"

#include <CLI/CLI.hpp>

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <optional>
#include <sstream>
#include <stdexcept>
#include <utility>
#include <vector>

#include "base/log.hpp"
#include "base/paths.hpp"
#include "base/printable.hpp"
#include "base/text.hpp"
#include "command/help.hpp"
#include "command/mistakes.hpp"
#include "command/outputs.hpp"
#include "command/setting_flags.hpp"
#include "command/unused_flags.hpp"
#include "command/words.hpp"
#include "settings/frameworks.hpp"
#include "settings/table.hpp"
#include "settings/values.hpp"
#include "term/exit_status.hpp"
#include "warmpool/error.hpp"

namespace warmpool::command {
namespace {

constexpr int kMaxPasses = 100'000;
constexpr const char* kExitStatuses =
    "Exit status: 0 success, 1 an allocation or a check failed, 2 bad arguments, settings or\n"
    "trace, 3 no usable driver or device.";
constexpr const char* kRunFooter =
    "Exit status: the command's; 2 bad arguments or settings, 126 the command cannot be run,\n"
    "127 it was not found.";

// CLI11's own conversion would read 010 as eight.
void add_number(CLI::App& command, const std::string& flag, int& number, int least, int most,
                const std::string& help) {
  const auto set = [=, &number](const std::string& text) {
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
    if (error != std::errc() || end != text.data() + text.size() || number < least ||
        number > most) {
      throw CLI::ValidationError(
          flag, formatted("{} is not a whole number from {} to {}", excerpt(text), least, most));
    }
  };
  command.add_option_function<std::string>(flag, set, help)->type_name("N");
}

void add_shared_flags(CLI::App& command, Arguments& arguments) {
  command.add_flag("--json", arguments.json, "Print the report as JSON");
  add_number(command, "--device", arguments.device, 0, 1023, "The device to use (default 0)");
}

void add_replay_flags(CLI::App& command, ReplayOptions& options) {
  command
      .add_option("TRACE", options.trace,
                  "A recorded trace, a CSV trace, an RMM log or PyTorch's memory snapshot")
      ->required()
      ->type_name("")
      ->multi_option_policy(CLI::MultiOptionPolicy::Throw);
  add_number(command, "--passes", options.passes, 1, kMaxPasses,
             "Run the trace this many times on one pool (default 1)");
  add_number(command, "--trace-device", options.trace_device, 0, 1023,
             "Which of the trace's devices to replay (default: one that failed, or its first)");
  const auto set_outside = [&options](const std::string& text) {
    try {
      options.outside_bytes = settings::parse_large_bytes(text);
    } catch (const std::invalid_argument& error) {
      throw CLI::ValidationError("--outside", formatted("{}: {}", excerpt(text), error.what()));
    }
  };
  command
      .add_option_function<std::string>(
          "--outside", set_outside,
          "Hold this much of the device outside the pool (default with --sim: as recorded)")
      ->type_name("SIZE");
  command.add_flag("--verify", options.verify,
                   "Write to both ends of each block, and check them at its free");
}

void add_python_flag(CLI::App& run, std::optional<std::string>& value) {
  run.add_option_function<std::string>(
         "--python", [&value](const std::string& text) { value = text; },
         "Install the pool in every Python process that has the warmpool package, in place of the "
         "preload: on, or a list of torch, cupy, numba and rmm (default off) [WARMPOOL_PYTHON]")
      ->type_name("[LIST]");
}

// `warmpool help run` is `warmpool run --help`.
std::vector<std::string> typed_words(int argc, const char* const* argv) {
  std::vector<std::string> typed(argv + std::min(argc, 1), argv + argc);
  if (!typed.empty() && typed.front() == "help") {
    typed.erase(typed.begin());
    typed.insert(typed.begin() + (typed.empty() ? 0 : 1), "--help");
  }
  return typed;
}

// `source` is the flag or the variable that gave `text`.
template <typename Parse>
auto parse_value(const char* source, std::string_view text, Parse parse) {
  try {
    return parse(settings::bare(text));
  } catch (const std::invalid_argument& error) {
    throw Failure(ExitStatus::bad_input,
                  formatted("bad value {} for {}: {}", excerpt(text), source, error.what()));
  }
}

std::string read_frameworks(const std::optional<std::string>& flag) {
  if (flag) return parse_value("--python", *flag, settings::parse_frameworks);
  const char* inherited = std::getenv(settings::kPythonVariable);
  return parse_value(settings::kPythonVariable, inherited != nullptr ? inherited : "",
                     settings::parse_frameworks);
}

// The simulated driver can only warn, and "would it fit?" would be answered for another device.
void check_simulated_size() {
  constexpr const char* kVariable = "WARMPOOL_SIM_DEVICE_BYTES";
  const char* size = std::getenv(kVariable);
  if (size == nullptr || *size == '\0') return;
  parse_value(kVariable, size,
              [](std::string_view text) { return settings::parse_large_bytes(text); });
}

// `replay` saves the profile itself, and fails if it cannot.
Settings outputs_of_replay(const SettingFlags& flags) {
  Settings outputs;
  for (const auto& [name, value] : flags) outputs.set(name, value);
  outputs.save_profile.clear();
  return outputs;
}

void read_settings(Arguments& arguments, const SettingFlags& flags) {
  check_simulated_size();
  try {
    Settings& settings = arguments.settings = Settings::from_environment();
    for (const auto& [name, value] : flags) settings.set(name, value);
    if (arguments.action == Arguments::Action::replay) {
      refuse_to_overwrite(arguments.replay.trace, settings);
    }
    if (arguments.action == Arguments::Action::run) check_outputs(settings);
    if (arguments.action == Arguments::Action::replay) check_outputs(outputs_of_replay(flags));
    // The log is opened now, so that a file that cannot be opened counts as a bad setting.
    if (arguments.action == Arguments::Action::run) {
      log::set_file(paths::expand(settings.log_file));  // The preload applies the rest.
    } else {
      settings::apply_to_log(settings);
    }
  } catch (const Error& error) {
    throw Failure(ExitStatus::bad_input, error.what());
  }
}

// Returns the help or the version, if the words ask for one.
std::optional<std::string> parse_words(CLI::App& app, const std::vector<std::string>& words) {
  try {
    app.parse(std::vector(words.rbegin(), words.rend()));
    return std::nullopt;
  } catch (const CLI::Success& request) {
    std::ostringstream text;
    app.exit(request, text);
    return text.str();
  } catch (const CLI::ParseError& error) {
    const auto named = app.get_subcommands();
    const std::vector<std::string> extras = app.remaining(true);
    // CLI11 would list them backwards.
    throw mistake_in(named.empty() ? app : *named.front(),
                     extras.empty() ? printable(error.what())
                                    : excerpt(extras.front()) + " is one argument too many");
  }
}

}  // namespace

Arguments parse_arguments(int argc, const char* const* argv) {
  const std::vector<std::string> typed = typed_words(argc, argv);
  // Only the short help hides flags, since CLI11's errors do not name a hidden one.
  const bool describe_all =
      std::ranges::count(typed, "--help") + std::ranges::count(typed, "-h") == 0;
  Arguments arguments;
  SettingFlags flags;
  std::optional<std::string> python;
  CLI::App app("Tools for warmpool, a stream-ordered pool of GPU memory.", "warmpool");
  format_help_of(app);
  app.set_help_flag("-h,--help,--help-all", "Print the help, or all of it");
  app.set_version_flag("--version", "warmpool " WARMPOOL_COMMAND_VERSION);
  app.option_defaults()->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
  app.require_subcommand(0, 1);
  app.footer(kExitStatuses);

  CLI::App& run = *app.add_subcommand("run", "Run an unchanged CUDA program with the pool");
  run.footer(kRunFooter);
  add_python_flag(run, python);
  add_setting_flags(run, flags, describe_all);

  // Making the other commands would be a seventh of what `run` adds to a command's start.
  if (typed.empty() || typed.front() != "run") {
    add_stats_commands(app, arguments.stats);
    report::add_command(app, arguments.report);
    CLI::App& replay =
        *app.add_subcommand("replay", "Run an allocation trace, and report its memory and time");
    CLI::App& doctor =
        *app.add_subcommand("doctor", "Show the driver, devices and settings, and test the pool");
    add_replay_flags(replay, arguments.replay);
    for (CLI::App* command : {&replay, &doctor}) {
      add_shared_flags(*command, arguments);
      add_setting_flags(*command, flags, describe_all);
    }
  }

  Words words = sort_words(app, typed);
  if (auto text = parse_words(app, words.own)) {
    arguments.text = std::move(*text);
    return arguments;
  }
  std::string command = words.own.front();
  if (command == "run") {
    if (words.program.empty()) {
      throw mistake_in(run, "there is no command to run, as in `warmpool run --summary ./app`");
    }
    arguments.action = Arguments::Action::run;
    arguments.run = {std::move(words.program), flags, read_frameworks(python), python.has_value()};
    if (arguments.run.frameworks != "off") command += " --python";
  } else if (command == "replay" || command == "doctor") {
    arguments.action = command == "replay" ? Arguments::Action::replay : Arguments::Action::doctor;
    for (const auto& flag : flags) arguments.replay.flagged_settings.insert(flag.first);
  } else {
    arguments.action = command == "report" ? Arguments::Action::report : Arguments::Action::stats;
    return arguments;
  }
  read_settings(arguments, flags);
  arguments.warnings = unused_flags(command, flags, arguments.settings);
  return arguments;
}

}  // namespace warmpool::command
