#include "command/arguments.hpp"

#include <CLI/CLI.hpp>

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <sstream>
#include <utility>
#include <vector>

#include "base/log.hpp"
#include "base/paths.hpp"
#include "base/printable.hpp"
#include "base/text.hpp"
#include "settings/table.hpp"
#include "term/exit_status.hpp"
#include "warmpool/error.hpp"

namespace warmpool::command {
namespace {

constexpr int kMaxPasses = 100'000;
constexpr const char* kExitStatuses =
    "Exit status: 0 success, 1 an allocation or a check failed, 2 bad arguments, settings or\n"
    "trace, 3 no usable driver or device.";
constexpr const char* kRunHint =
    "\n  write `warmpool run [settings] -- command`, or see `warmpool run --help`";
constexpr const char* kRunFooter =
    "Usage: warmpool run [OPTIONS] -- COMMAND [ARGUMENT...]\n"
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

void add_setting_flags(CLI::App& command, SettingFlags& flags) {
  CLI::Option* sim = command.add_flag_callback(
      "--sim", [&flags] { flags.emplace_back("driver", "sim"); },
      "Use the simulated driver, which needs no GPU");

  for (const SettingInfo& setting : list_settings()) {
    const std::string flag = "--" + setting.name;
    const std::string help = setting.help + " [" + setting.variable + "]";
    const auto set = [&flags, name = setting.name](const std::string& value) {
      flags.emplace_back(name, value);
    };
    CLI::Option* option =
        setting.is_switch
            ? command.add_flag_function(
                  flag, [set](std::int64_t count) { set(count > 0 ? "on" : "off"); }, help)
            : command.add_option_function<std::string>(flag, set, help)->type_name("VALUE");
    option->group("Settings (a flag overrides its variable)");
    if (setting.name == "driver") option->excludes(sim);
  }
}

void add_shared_flags(CLI::App& command, Arguments& arguments, SettingFlags& flags) {
  command.add_flag("--json", arguments.json, "Print the report as JSON");
  add_number(command, "--device", arguments.device, 0, 1023, "The device to use (default 0)");
  add_setting_flags(command, flags);
}

void add_replay_flags(CLI::App& command, ReplayOptions& options) {
  command.add_option("TRACE", options.trace, "A recorded trace, a CSV trace or an RMM log")
      ->required()
      ->type_name("")
      ->multi_option_policy(CLI::MultiOptionPolicy::Throw);
  add_number(command, "--passes", options.passes, 1, kMaxPasses,
             "Run the trace this many times on one pool (default 1)");
  add_number(command, "--trace-device", options.trace_device, 0, 1023,
             "Which of the trace's devices to replay (default: its first)");
  command.add_flag("--verify", options.verify,
                   "Write to both ends of each block, and check them at its free");
}

bool names_run(int argc, const char* const* argv) {
  return argc > 1 && std::string_view(argv[1]) == "run";
}

// Takes what follows the "--" of `run` out of CLI11's sight, and returns how many arguments remain.
int split_off_command(int argc, const char* const* argv, std::vector<std::string>& command) {
  if (!names_run(argc, argv)) return argc;
  const auto* const dashes = std::find(argv, argv + argc, std::string_view("--"));
  if (dashes != argv + argc) command.assign(dashes + 1, argv + argc);
  return static_cast<int>(dashes - argv);
}

// Returns the words in reverse order, as CLI11 takes them. It joins `--publish off` into one word,
// since a switch needs no value and CLI11 would take "off" for a stray word.
std::vector<std::string> words_to_parse(int argc, const char* const* argv) {
  std::vector<std::string> words;
  const auto is_last_word = [&](const SettingInfo& setting) {
    return setting.is_switch && words.back() == "--" + setting.name;
  };
  for (int i = 1; i < argc; ++i) {
    const std::string word = argv[i];
    if (i > 1 && (word == "on" || word == "off") &&
        std::ranges::any_of(list_settings(), is_last_word)) {
      words.back().append("=").append(word);
    } else {
      words.push_back(word);
    }
  }
  std::ranges::reverse(words);
  return words;
}

void read_settings(Arguments& arguments, const SettingFlags& flags) {
  try {
    Settings& settings = arguments.settings = Settings::from_environment();
    for (const auto& [name, value] : flags) settings.set(name, value);
    if (arguments.action == Arguments::Action::replay) {
      refuse_to_overwrite(arguments.replay.trace, settings);
    }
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

bool chooses_backing(const SettingFlags& flags) {
  const char* variable = std::getenv("WARMPOOL_BACKING");
  return (variable != nullptr && *variable != '\0') ||
         std::ranges::any_of(flags, [](const auto& flag) { return flag.first == "backing"; });
}

}  // namespace

Arguments parse_arguments(int argc, const char* const* argv) {
  Arguments arguments;
  SettingFlags flags;
  CLI::App app("Tools for warmpool, a stream-ordered pool of GPU memory.", "warmpool");
  app.set_version_flag("--version", "warmpool " WARMPOOL_COMMAND_VERSION);
  app.option_defaults()->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
  app.require_subcommand(0, 1);
  app.footer(kExitStatuses);

  CLI::App& replay =
      *app.add_subcommand("replay", "Run an allocation trace, and report its memory and time");
  CLI::App& report = report::add_command(app, arguments.report);
  CLI::App& doctor =
      *app.add_subcommand("doctor", "Show the driver, devices and settings, and test the pool");
  CLI::App& run = *app.add_subcommand("run", "Run an unchanged CUDA program with the pool");
  run.footer(kRunFooter);
  add_setting_flags(run, flags);

  // Making the other commands' flags would be a seventh of what `run` adds to a command's start.
  if (!names_run(argc, argv)) {
    add_replay_flags(replay, arguments.replay);
    add_shared_flags(replay, arguments, flags);
    add_shared_flags(doctor, arguments, flags);
    add_stats_commands(app, arguments.stats);
  }

  try {
    app.parse(words_to_parse(split_off_command(argc, argv, arguments.run.command), argv));
  } catch (const CLI::Success& request) {
    std::ostringstream text;
    app.exit(request, text);
    arguments.text = text.str();
    return arguments;
  } catch (const CLI::ParseError& error) {
    if (run.parsed()) throw Failure(ExitStatus::bad_input, printable(error.what()) + kRunHint);
    const auto named = app.get_subcommands();
    const std::string command = named.empty() ? "" : named.front()->get_name() + " ";
    throw Failure(ExitStatus::bad_input,
                  printable(error.what()) + "\n  see `warmpool " + command + "--help`");
  }
  if (arguments.stats.command != StatsOptions::Command::none) {
    arguments.action = Arguments::Action::stats;
    return arguments;
  }
  if (report.parsed()) {
    arguments.action = Arguments::Action::report;
    return arguments;
  }
  if (run.parsed()) {
    if (arguments.run.command.empty()) {
      throw Failure(ExitStatus::bad_input, std::string("there is no command to run") + kRunHint);
    }
    arguments.action = Arguments::Action::run;
    read_settings(arguments, flags);
    arguments.run.flags = std::move(flags);
    return arguments;
  }
  if (!replay.parsed() && !doctor.parsed()) {
    throw Failure(
        ExitStatus::bad_input,
        "name a command: run, stats, top, report, replay or doctor\n  see `warmpool --help`");
  }

  arguments.action = replay.parsed() ? Arguments::Action::replay : Arguments::Action::doctor;
  read_settings(arguments, flags);
  arguments.replay.backing_is_chosen = chooses_backing(flags);
  return arguments;
}

}  // namespace warmpool::command
