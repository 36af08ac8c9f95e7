#include "stats/stats.hpp"

#include <sys/stat.h>

#include <csignal>
#include <filesystem>
#include <iostream>
#include <thread>

#include "base/files.hpp"
#include "base/paths.hpp"
#include "base/printable.hpp"
#include "formats/program/source_lines.hpp"
#include "stats/views.hpp"
#include "term/screen.hpp"

namespace warmpool::command {
namespace {

TextForm form_for(const StatsOptions& options) {
  const bool on_screen = options.output.empty() && isatty(STDOUT_FILENO) != 0;
  return {options.all, on_screen ? screen_size(STDOUT_FILENO).columns : kAnyWidth};
}

std::string render(const Survey& survey, const StatsOptions& options) {
  if (options.prometheus) return prometheus_text(survey);
  const TextForm form = form_for(options);
  if (!options.target.empty()) {
    const Process& process = survey.processes.front();
    return options.json ? process_json(process) : process_text(process, form);
  }
  if (options.json) return list_json(survey);
  if (!survey.processes.empty()) {
    std::string text = list_text(survey, form.columns);
    for (const Process& process : survey.processes) {
      if (options.all) text += '\n' + process_text(process, form);
    }
    return text;
  }
  return std::string(survey.unreadable == 0 ? "no" : "no readable") +
         " process publishes a pool in " + printable(options.folder) + '\n';
}

// Signals are blocked meanwhile, so that none ends the command with a draft left beside the file.
void replace_output(const std::string& path, const std::string& text) {
  sigset_t all{};
  sigset_t before{};
  sigfillset(&all);
  sigprocmask(SIG_BLOCK, &all, &before);
  std::string cause;
  try {
    replace_file(path, text);
  } catch (const std::invalid_argument& error) {
    cause = error.what();
  }
  sigprocmask(SIG_SETMASK, &before, nullptr);
  if (!cause.empty()) {
    throw Failure(ExitStatus::failed, "cannot write " + printable(path) + ": " + cause);
  }
}

void deliver(const Survey& survey, const StatsOptions& options) {
  for (const Process& process : survey.processes) {
    std::error_code ignored;
    if (std::filesystem::equivalent(process.file, options.output, ignored)) {
      throw Failure(ExitStatus::bad_input,
                    printable(options.output) + " is the input; give -o another file");
    }
  }
  const bool is_round = options.watch && !options.json && !options.prometheus;
  const std::string text = (is_round ? clock_text("%F %T %Z\n") : "") + render(survey, options);
  if (!options.output.empty()) return replace_output(options.output, text);
  if (!(std::cout << text << (is_round ? "\n" : "") << std::flush)) {
    throw Failure(ExitStatus::failed, "cannot write to standard output");
  }
}

// Prints the notes, unless they are the ones that were printed last.
void complain(const std::vector<std::string>& notes, std::vector<std::string>& said) {
  if (notes == said) return;
  for (const std::string& note : notes) std::cerr << "warmpool: " << note << '\n';
  said = notes;
}

}  // namespace

ExitStatus run_stats(StatsOptions options) {
  if (options.command == StatsOptions::Command::top) return run_top(options);
  options.output = options.output == "-" ? "" : paths::expand(options.output);
  // The node exporter runs as another user. A file that is there already keeps its mode.
  if (options.prometheus) umask(022);
  std::signal(SIGXFSZ, SIG_IGN);  // For standard output.

  Surveyor surveyor(options);
  SourceLines source_lines;
  const auto look = [&] {
    Survey survey = surveyor.look();
    if (options.prometheus || (options.target.empty() && !options.all)) return survey;
    for (Process& process : survey.processes) source_lines.add_to(process.snapshot);
    return survey;
  };
  std::vector<std::string> said;
  const Survey first = look();
  // A note about one process says which process follows.
  if (!options.target.empty()) complain(first.notes, said);
  deliver(first, options);
  complain(first.notes, said);

  while (options.watch) {
    std::this_thread::sleep_for(options.interval);
    try {
      const Survey survey = look();
      if (!options.target.empty() && survey.processes.empty()) {
        // Otherwise its last figures would be scraped for ever.
        if (options.prometheus) deliver(survey, options);
        complain({ending_of(first.processes.front().snapshot)}, said);
        break;
      }
      deliver(survey, options);
      complain(survey.notes, said);
    } catch (const std::runtime_error& error) {
      // An exporter should outlast a disk that is full for a while.
      if (options.output.empty()) throw;
      complain({error.what()}, said);
    }
  }
  return ExitStatus::ok;
}

}  // namespace warmpool::command
