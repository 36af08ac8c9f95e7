// `warmpool stats` and `warmpool top`. They only read files, and never start CUDA.
#pragma once

#include <chrono>
#include <string>

#include "term/exit_status.hpp"

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
}

namespace warmpool::command {

struct StatsOptions {
  enum class Command { none, stats, top };

  Command command = Command::none;
  std::string target;  // A PID or a file; empty for all processes.
  std::string folder;
  std::string output;
  bool all = false;
  bool json = false;
  bool prometheus = false;
  bool watch = false;
  std::chrono::milliseconds interval{2000};
};

// Adds `stats` and `top` to the app, whose parsing then fills `options`.
void add_stats_commands(CLI::App& app, StatsOptions& options);

// Both throw Failure or SnapshotError.
ExitStatus run_stats(StatsOptions options);
ExitStatus run_top(const StatsOptions& options);

}  // namespace warmpool::command
