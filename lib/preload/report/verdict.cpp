#include "preload/report/verdict.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>

#include "base/process/command_line.hpp"
#include "base/report_text.hpp"
#include "base/shell_word.hpp"
#include "preload/hook/real_driver.hpp"
#include "preload/mode.hpp"

namespace warmpool::preload::verdict {
namespace {

using report_text::kLeastPercent;
using report_text::matters;
using report_text::time_text;

// The free at a program's end waits for work that the program would wait for anyway.
constexpr std::uint64_t kFewestWaits = 3;
constexpr int kFirstVersionThatDefers = 12050;

// These belong to the run that is reported on, and not to the one that is proposed.
constexpr std::array<std::string_view, 7> kNotRepeated = {
    "observe", "summary", "record", "stacks", "log-level", "log-file", "driver"};

struct Command {
  std::string flags;
  std::string words;
};

// Set once, before a report is due, and never destroyed.
constinit const Command* own_command = nullptr;

std::string given_flags() {
  std::string flags;
  for (const SettingInfo& setting : list_settings()) {
    const char* given = std::getenv(setting.variable.c_str());
    if (given == nullptr || *given == '\0' || std::ranges::count(kNotRepeated, setting.name) != 0)
      continue;
    const std::string value = process_settings().get(setting.name);
    if (value.empty() || (setting.name == "free" && process_settings().free == FreeMode::wait))
      continue;
    flags += " --" + setting.name;
    if (!setting.is_switch || value != "on") flags += " " + shell_argument(value);
  }
  return flags;
}

std::string command_with(const char* flag) {
  return formatted("warmpool run{}{} -- {}", own_command->flags, flag, own_command->words);
}

bool deferring_pays(const Findings& findings) {
  return process_settings().free == FreeMode::wait &&
         real_driver().version >= kFirstVersionThatDefers && findings.waits.frees >= kFewestWaits &&
         matters(findings.waits.time, findings.run);
}

std::string and_try_deferring(const Findings& findings) {
  return formatted(
      ", and deferred frees could save up to {}; if the program does not count on a free's wait, "
      "try: {}",
      time_text(findings.waits.time), command_with(" --free deferred"));
}

}  // namespace

void remember_command() {
  own_command = new Command{given_flags(), process::quoted_command_line()};
}

std::string of_observation(const Findings& findings, Clock::duration other_calls) {
  std::string gain = formatted("the cache would save an estimated {}", time_text(findings.saved));
  if (matters(other_calls, findings.run)) {
    gain += formatted(", the preload may shorten {} of large copies and ordered allocations",
                      time_text(other_calls));
  }
  if (deferring_pays(findings)) return gain + and_try_deferring(findings);
  if (matters(findings.saved, findings.run) || matters(other_calls, findings.run))
    return gain + "; try: " + command_with("");
  return formatted("nothing to gain, since the estimated saving is under {}% of the run",
                   kLeastPercent);
}

std::string of_summary(const Findings& findings, bool has_other_calls) {
  const std::string gain = formatted("the cache {} an estimated {}",
                                     findings.saved >= Clock::duration{} ? "saved" : "cost",
                                     time_text(std::chrono::abs(findings.saved)));
  if (deferring_pays(findings)) return gain + and_try_deferring(findings);
  if (matters(findings.saved, findings.run)) return gain + "; keep using: " + command_with("");
  if (has_other_calls) {
    return gain + ", but the gain of staged copies and ordered allocations is not timed; " +
           "compare a plain run with: " + command_with("");
  }
  return formatted("nothing to gain, since the estimated saving is under {}% of the run",
                   kLeastPercent);
}

}  // namespace warmpool::preload::verdict
