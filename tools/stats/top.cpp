#include <algorithm>
#include <iostream>

#include "base/units.hpp"
#include "stats/stats.hpp"
#include "stats/views.hpp"
#include "term/table.hpp"
#include "term/terminal.hpp"

namespace warmpool::command {
namespace {

// The rates go by the processes' own clocks. A process that has not published again keeps its rate.
Rates rates_between(const Survey& earlier, const Survey& later, const Rates& known) {
  Rates rates;
  for (const Process& process : later.processes) {
    const auto old = std::find_if(earlier.processes.begin(), earlier.processes.end(),
                                  [&](const Process& each) { return each.file == process.file; });
    if (old == earlier.processes.end()) continue;
    const Snapshot& before = old->snapshot;
    const Snapshot& now = process.snapshot;
    const std::int64_t milliseconds = now.unix_milliseconds - before.unix_milliseconds;
    for (std::size_t i = 0; i < now.pools.size(); ++i) {
      const PoolSnapshot& pool = now.pools[i];
      const auto same = std::find_if(before.pools.begin(), before.pools.end(), [&](const auto& it) {
        return it.pool == pool.pool && it.kind == pool.kind && it.device == pool.device;
      });
      const Rates::key_type key{process.file, i};
      if (milliseconds <= 0 && known.contains(key)) rates[key] = known.at(key);
      if (milliseconds <= 0 || same == before.pools.end()) continue;
      rates[key] = left_of(pool.stats.allocations, same->stats.allocations) * 1000 /
                   static_cast<std::uint64_t>(milliseconds);
    }
  }
  return rates;
}

std::string page_for(const Survey& survey, const Rates& rates, const StatsOptions& options) {
  if (!options.target.empty()) return process_text(survey.processes.front());
  std::string text;
  for (const std::string& note : survey.notes) text += note + '\n';
  return text + (survey.processes.empty() ? "no process publishes a pool here yet\n"
                                          : list_text(survey, &rates));
}

// Draws the page and scrolls it until it is time for the next. Returns false if the user quits.
bool show(Terminal& terminal, const std::string& page, const StatsOptions& options,
          std::size_t& first) {
  const auto deadline = std::chrono::steady_clock::now() + options.interval;
  const std::string title =
      "warmpool top " + shortened(options.target.empty() ? options.folder : options.target, 40) +
      "   q quits; arrows and space scroll";
  const std::vector<std::string_view> lines = lines_of(page);
  for (;;) {
    const std::size_t height = left_of(Terminal::rows(), 1);
    first = std::min(first, left_of(lines.size(), height));
    std::vector<std::string_view> screen{title};
    screen.insert(screen.end(), lines.begin() + static_cast<std::ptrdiff_t>(first), lines.end());
    Terminal::draw(screen);

    using enum Terminal::Event;
    const Terminal::Event event = terminal.wait_until(deadline);
    if (event == time || event == quit) return event == time;
    if (event == up || event == page_up) first = left_of(first, event == up ? 1 : height);
    if (event == down || event == page_down) first += event == down ? 1 : height;
  }
}

// Returns the last figures of a process that has ended, or nothing.
std::string watch_on_terminal(Surveyor& surveyor, const StatsOptions& options) {
  Survey survey = surveyor.look();
  Rates rates;
  Terminal terminal;
  for (std::size_t first = 0; show(terminal, page_for(survey, rates, options), options, first);) {
    Survey next = surveyor.look();
    if (!options.target.empty() && next.processes.empty()) {
      survey.processes.front().running = false;
      return process_text(survey.processes.front()) + "\nthe process has ended\n";
    }
    rates = rates_between(survey, next, rates);
    survey = std::move(next);
  }
  return "";
}

}  // namespace

ExitStatus run_top(const StatsOptions& options) {
  if (!Terminal::is_there()) {
    StatsOptions once = options;
    once.command = StatsOptions::Command::stats;
    return run_stats(once);
  }
  Surveyor surveyor(options);
  std::cout << watch_on_terminal(surveyor, options) << std::flush;
  return ExitStatus::ok;
}

}  // namespace warmpool::command
