// The command line.
#pragma once

#include <string>
#include <vector>

#include "command/run.hpp"
#include "replay/replay.hpp"
#include "report/command.hpp"
#include "stats/stats.hpp"
#include "warmpool/settings.hpp"

namespace warmpool::command {

struct Arguments {
  enum class Action { print_text, replay, doctor, run, stats, report };

  Action action = Action::print_text;
  std::string text;                   // The help or the version.
  Settings settings;                  // From the variables, overridden by the flags.
  std::vector<std::string> warnings;  // Of flags that have no effect.
  int device = 0;
  bool json = false;
  ReplayOptions replay;
  RunOptions run;
  StatsOptions stats;
  report::Options report;
};

// Throws Failure for bad arguments or settings.
Arguments parse_arguments(int argc, const char* const* argv);

}  // namespace warmpool::command
