#include <CLI/CLI.hpp>

#include <cstdlib>

#include "base/printable.hpp"
#include "inspect/snapshot/published.hpp"
#include "settings/values.hpp"
#include "stats/stats.hpp"

namespace warmpool::command {
namespace {

using namespace std::chrono_literals;

constexpr const char* kFooter =
    "Exit status: 0 success, even if there is no process; 1 no permission, or the output cannot\n"
    "be written; 2 bad arguments, a bad file or folder, or an unknown or ambiguous PID.";

std::chrono::milliseconds interval_in(const std::string& text) {
  const bool has_unit = text.find_first_not_of("0123456789. ") != std::string::npos;
  try {
    const auto interval = settings::parse_duration(has_unit ? text : text + "s");
    if (interval >= 10ms && interval <= 24h) return interval;
  } catch (const std::invalid_argument&) {  // NOLINT(bugprone-empty-catch): one message serves.
  }
  throw CLI::ValidationError("--interval", excerpt(text) + " is not a time from 10ms to 24h");
}

std::string inherited_folder() {
  const char* const variable = std::getenv("WARMPOOL_PUBLISH_FOLDER");
  const std::string_view folder = settings::bare(variable != nullptr ? variable : "");
  return std::string(folder.empty() ? kDefaultPublishFolder : folder);
}

// Returns the flag --interval.
CLI::Option* add_shared(CLI::App& command, StatsOptions& options, StatsOptions::Command which) {
  command.footer(kFooter);
  command.callback([&options, which] {
    options.command = which;
    if (options.folder.empty()) options.folder = inherited_folder();
  });
  command.add_option("PID|FILE", options.target, "One process, or a snapshot or published file")
      ->type_name("")
      ->multi_option_policy(CLI::MultiOptionPolicy::Throw);
  command
      .add_option("--publish-folder", options.folder,
                  "Where the processes publish (default /dev/shm) [WARMPOOL_PUBLISH_FOLDER]")
      ->type_name("FOLDER");
  const auto set = [&options](const std::string& text) { options.interval = interval_in(text); };
  return command.add_option_function<std::string>("--interval", set, "How often (default 2s)")
      ->type_name("TIME");
}

}  // namespace

void add_stats_commands(CLI::App& app, StatsOptions& options) {
  CLI::App& stats =
      *app.add_subcommand("stats", "List the pooled processes, or show where one's memory is");
  CLI::Option* json = stats.add_flag("--json", options.json, "Print JSON");
  CLI::Option* prometheus =
      stats.add_flag("--prometheus", options.prometheus, "Print Prometheus's text format")
          ->excludes(json);
  stats.add_flag("-a,--all", options.all, "Print every table of every pool, and not one screen")
      ->excludes(json)
      ->excludes(prometheus);
  stats
      .add_option("-o,--output", options.output,
                  "Replace this file atomically (default -, which is standard output)")
      ->type_name("FILE");
  CLI::Option* watch = stats.add_flag("--watch", options.watch, "Repeat until stopped");
  add_shared(stats, options, StatsOptions::Command::stats)->needs(watch);

  CLI::App& top =
      *app.add_subcommand("top", "Watch the GPUs and the pooled processes; ? lists the keys");
  add_shared(top, options, StatsOptions::Command::top);
}

}  // namespace warmpool::command
