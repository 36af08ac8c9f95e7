// `warmpool report`. docs/command.md describes it.
#pragma once

#include <string>

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
}

namespace warmpool::report {

struct Options {
  std::string input;  // A file, or a PID.
  std::string publish_folder;
  std::string page;
  std::string perfetto;
  bool json = false;
  double replay_seconds = 2;
};

CLI::App& add_command(CLI::App& app, Options& options);

// Writes the files, and returns what is left for standard output. Throws command::Failure,
// SnapshotError or TraceError.
std::string run(Options options);

}  // namespace warmpool::report
