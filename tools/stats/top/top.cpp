#include <iostream>

#include "formats/program/source_lines.hpp"
#include "stats/stats.hpp"
#include "stats/top/navigator.hpp"
#include "stats/top/nvml_gpus.hpp"
#include "stats/views.hpp"
#include "term/curses/terminal.hpp"

namespace warmpool::command {
namespace {

#ifdef WARMPOOL_HAVE_CURSES

// Draws the board and obeys keys until it is time for the next update. Returns false if the user
// quits.
bool show(Terminal& terminal, Navigator& navigator, const Board& board,
          std::chrono::milliseconds interval) {
  const auto deadline = std::chrono::steady_clock::now() + interval;
  for (;;) {
    const Canvas canvas{board, terminal.shows_unicode() ? kBlockGlyphs : kAsciiGlyphs,
                        Terminal::size()};
    Terminal::draw(navigator.draw(canvas));
    const TerminalEvent event = terminal.wait_until(deadline);
    if (!navigator.obey(event, canvas)) return false;
    if (std::chrono::steady_clock::now() >= deadline) return true;
  }
}

// Returns the last figures of the process that the options name, if it has ended.
std::optional<Process> watch_on_terminal(const StatsOptions& options) {
  Surveyor surveyor(options);
  Board board;
  Survey first = surveyor.look();
  // The figures of a file are old, and may be of another machine.
  const bool is_live = options.target.empty() || first.processes.front().running;
  const auto gpus = [is_live] { return is_live ? nvml_gpus() : std::vector<PhysicalGpu>(); };
  board.update(std::move(first), gpus());
  Navigator navigator(!options.target.empty());
  Terminal terminal;
  while (show(terminal, navigator, board, options.interval)) {
    Survey next = surveyor.look();
    if (!options.target.empty() && next.processes.empty()) return board.survey().processes.front();
    board.update(std::move(next), gpus());
  }
  return std::nullopt;
}

ExitStatus run_on_terminal(const StatsOptions& options) {
  std::optional<Process> ended = watch_on_terminal(options);
  if (!ended) return ExitStatus::ok;
  ended->running = false;
  Process last = last_shortage_of(ended->snapshot).value_or(*ended);
  SourceLines lines;
  lines.add_to(last.snapshot);
  std::cout << process_text(last, {false, Terminal::size().columns}) << '\n'
            << ending_of(ended->snapshot) << std::endl;
  return ExitStatus::ok;
}

#else

ExitStatus run_on_terminal(StatsOptions options) {
  std::cerr << "warmpool: this command was built without ncurses, so `top` is `stats --watch`\n";
  options.command = StatsOptions::Command::stats;
  options.watch = true;
  return run_stats(options);
}

#endif

}  // namespace

ExitStatus run_top(const StatsOptions& options) {
  if (is_screen(STDOUT_FILENO)) return run_on_terminal(options);
  StatsOptions once = options;
  once.command = StatsOptions::Command::stats;
  return run_stats(once);
}

}  // namespace warmpool::command
