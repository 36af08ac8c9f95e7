#include "command/mistakes.hpp"

#include "base/printable.hpp"
#include "base/text.hpp"
#include "settings/spelling.hpp"

namespace warmpool::command {

Failure mistake_in(const CLI::App& command, const std::string& cause) {
  const std::string name = command.get_parent() != nullptr ? command.get_name() + " " : "";
  return {ExitStatus::bad_input, formatted("{}\n  see `warmpool {}--help`", cause, name)};
}

Failure unknown_command(const CLI::App& app, const std::vector<std::string>& typed) {
  constexpr const char* kCommands = "name a command: run, stats, top, report, replay or doctor";
  if (typed.empty()) return mistake_in(app, kCommands);
  const std::string& word = typed.front();
  std::vector<std::string> names = {"help", "--help", "--version"};
  for (const CLI::App* command : app.get_subcommands({})) names.push_back(command->get_name());

  const std::string cause = "there is no command " + excerpt(word);
  if (const auto nearest = settings::nearest_name(word, names)) {
    return mistake_in(app, formatted("{}; did you mean `warmpool {}`?", cause, *nearest));
  }
  if (word.starts_with('-')) {
    return mistake_in(app, formatted("before {}, {}", excerpt(word), kCommands));
  }
  return mistake_in(
      app, formatted("{}\n  {}\n  to start a program with the pool, put `warmpool run` before it",
                     cause, kCommands));
}

Failure unknown_flag(const CLI::App& command, const std::string& word) {
  std::vector<std::string> names;
  for (const CLI::Option* flag : command.get_options()) {
    names.insert(names.end(), flag->get_lnames().begin(), flag->get_lnames().end());
  }
  const std::string flag = word.substr(0, word.find('='));
  const auto nearest = settings::nearest_name(flag.substr(flag.starts_with("--") ? 2 : 1), names);
  return mistake_in(command, formatted("{} has no flag {}{}", command.get_name(), excerpt(flag),
                                       nearest ? "; did you mean --" + *nearest + "?" : ""));
}

Failure missing_value(const CLI::App& command, const CLI::Option& flag) {
  return mistake_in(
      command, formatted("--{} needs a value\n  --{} {}: {}", flag.get_single_name(),
                         flag.get_single_name(), flag.get_type_name(), flag.get_description()));
}

}  // namespace warmpool::command
