#include <CLI/CLI.hpp>

#include "report/command.hpp"

namespace warmpool::report {

CLI::App& add_command(CLI::App& app, Options& options) {
  CLI::App& command = *app.add_subcommand(
      "report", "Show why memory ran out, who holds it and what grows, as a web page");
  command
      .add_option(
          "FILE|PID", options.input,
          "A trace, a snapshot, an RMM log, PyTorch's memory snapshot, or a running process")
      ->required()
      ->type_name("")
      ->multi_option_policy(CLI::MultiOptionPolicy::Throw);
  command.add_option("-o,--output", options.page, "Write the page here; - is standard output")
      ->type_name("FILE");
  command.add_flag("--json", options.json, "Print the findings as JSON");
  command.add_option("--perfetto", options.perfetto, "Write a trace for Perfetto here")
      ->type_name("FILE");
  command
      .add_option("--replay-seconds", options.replay_seconds,
                  "Processor time for the replays that check the advice (default 2)")
      ->type_name("N");
  command
      .add_option("--publish-folder", options.publish_folder,
                  "Where the process publishes (default /dev/shm)")
      ->envname("WARMPOOL_PUBLISH_FOLDER")
      ->type_name("FOLDER");
  command.footer(
      "With neither -o nor --perfetto it only prints the answer. It needs no GPU.\n"
      "Exit status: 0 success, 1 a file could not be written, 2 bad arguments or input.");
  return command;
}

}  // namespace warmpool::report
