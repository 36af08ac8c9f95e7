#include "term/curses/terminal.hpp"

#include <langinfo.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <termcap.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <clocale>
#include <cstdlib>
#include <system_error>

#include "base/printable.hpp"
#include "base/units.hpp"
#include "term/exit_status.hpp"
#include "term/table.hpp"

// Its macros would take names such as `erase` and `move`.
#define NCURSES_NOMACROS
#include <curses.h>

namespace warmpool::command {
namespace {

constexpr std::array kSignals = {SIGHUP,  SIGINT,  SIGQUIT, SIGTERM, SIGALRM,
                                 SIGUSR1, SIGUSR2, SIGTSTP, SIGCONT, SIGWINCH};
constexpr short kDefaultColour = -1;
// How long a lone Escape waits for the rest of an arrow key's sequence.
constexpr int kEscapeMilliseconds = 50;

struct Look {
  short colour;
  attr_t attributes;
};

// In the order of Style.
constexpr std::array<Look, 9> kLooks{{{kDefaultColour, A_NORMAL},
                                      {kDefaultColour, A_DIM},
                                      {kDefaultColour, A_BOLD},
                                      {COLOR_CYAN, A_REVERSE},
                                      {COLOR_GREEN, A_NORMAL},
                                      {COLOR_CYAN, A_NORMAL},
                                      {COLOR_MAGENTA, A_NORMAL},
                                      {COLOR_YELLOW, A_BOLD},
                                      {COLOR_RED, A_BOLD}}};

std::string_view variable(const char* name) {
  const char* const value = std::getenv(name);
  return value != nullptr ? value : "";
}

// Tags and commands are UTF-8 whatever the locale, so ncurses always gets a UTF-8 one. Returns
// whether the user's own was.
bool choose_locale() {
  if (std::setlocale(LC_CTYPE, "") != nullptr &&
      std::string_view(nl_langinfo(CODESET)) == "UTF-8") {
    return true;
  }
  std::setlocale(LC_CTYPE, "C.UTF-8");
  return false;
}

// ncurses installs signal handlers that would hide from the shell which signal ended the command,
// so they are undone. A container often lacks the description of the user's terminal, and nearly
// every terminal understands xterm's.
bool start_curses() {
  std::array<struct sigaction, kSignals.size()> actions{};
  for (std::size_t i = 0; i < kSignals.size(); ++i) sigaction(kSignals[i], nullptr, &actions[i]);
  use_tioctl(true);
  // A newterm that fails leaks memory, so the description is looked up first.
  const bool is_described = tgetent(nullptr, nullptr) == 1;
  const bool started = newterm(is_described ? nullptr : "xterm", stdout, stdin) != nullptr;
  for (std::size_t i = 0; i < kSignals.size(); ++i) sigaction(kSignals[i], &actions[i], nullptr);
  return started;
}

void choose_colours() {
  if (!has_colors() || !variable("NO_COLOR").empty()) return;
  start_color();
  use_default_colors();
  for (std::size_t i = 0; i < kLooks.size(); ++i) {
    init_pair(static_cast<short>(i + 1), kLooks[i].colour, kDefaultColour);
  }
}

// A selected line is one block of colour, in which only a warning or an alarm stands out.
void paint_with(Style style, bool selected) {
  const bool stands_out = style == Style::warning || style == Style::alarm;
  const auto index = static_cast<std::size_t>(selected && !stands_out ? Style::plain : style);
  attr_set(kLooks.at(index).attributes | (selected ? A_REVERSE : A_NORMAL),
           static_cast<short>(COLOR_PAIRS > 0 ? index + 1 : 0), nullptr);
}

TerminalEvent event_for(int key) {
  constexpr int kEscape = 27;
  constexpr int kDelete = 127;
  using enum TerminalEvent::Kind;
  switch (key) {
    case KEY_UP:
      return {up};
    case KEY_DOWN:
      return {down};
    case KEY_PPAGE:
      return {page_up};
    case KEY_NPAGE:
      return {page_down};
    case KEY_HOME:
      return {home};
    case KEY_END:
      return {end};
    case '\n':
    case '\r':
    case KEY_ENTER:
    case KEY_RIGHT:
      return {enter};
    case kEscape:
    case kDelete:
    case KEY_BACKSPACE:
    case KEY_LEFT:
      return {back};
    case KEY_F(1):
      return {letter, '?'};
    default:
      return key < kDelete ? TerminalEvent{letter, static_cast<char>(key)} : TerminalEvent{redraw};
  }
}

}  // namespace

Terminal::Terminal() : shows_unicode_(choose_locale()) {
  sigset_t set{};
  sigemptyset(&set);
  for (const int number : kSignals) sigaddset(&set, number);
  signals_ = signalfd(-1, &set, SFD_CLOEXEC);
  if (signals_ < 0) throw std::system_error(errno, std::generic_category(), "signalfd");
  // A job that starts in the background, as under `timeout`, would be stopped for reading the
  // keyboard or for setting the terminal's modes.
  const pid_t foreground = tcgetpgrp(STDOUT_FILENO);
  const bool in_background = foreground > 0 && foreground != getpgrp();
  if (in_background) sigaddset(&set, SIGTTOU);
  has_keyboard_ = !in_background && isatty(STDIN_FILENO) != 0;
  sigprocmask(SIG_BLOCK, &set, &mask_before_);
  if (!start_curses()) {
    close(signals_);
    sigprocmask(SIG_SETMASK, &mask_before_, nullptr);
    throw Failure(ExitStatus::failed,
                  "terminfo describes neither the terminal " + excerpt(variable("TERM")) +
                      " nor xterm\n  install it (ncurses-base), or use `warmpool stats --watch`");
  }
  cbreak();
  noecho();
  keypad(stdscr, true);
  nodelay(stdscr, true);
  set_escdelay(kEscapeMilliseconds);
  typeahead(-1);
  curs_set(0);
  choose_colours();
}

Terminal::~Terminal() {
  endwin();
  close(signals_);
  sigprocmask(SIG_SETMASK, &mask_before_, nullptr);
}

void Terminal::draw(const StyledLines& lines) {
  const ScreenSize screen = size();
  const auto rows = static_cast<int>(screen.rows);
  if (is_term_resized(rows, static_cast<int>(screen.columns))) {
    resize_term(rows, static_cast<int>(screen.columns));
    clearok(curscr, true);
  }
  erase();
  for (std::size_t row = 0; row < std::min(screen.rows, lines.size()); ++row) {
    move(static_cast<int>(row), 0);
    std::size_t left = screen.columns;
    for (const StyledText& part : lines[row].parts()) {
      const std::string_view shown = fit(part.text, left);
      paint_with(part.style, lines[row].selected);
      if (!shown.empty()) addnstr(shown.data(), static_cast<int>(shown.size()));
      left -= width_of(shown);
      if (shown.size() != part.text.size()) break;
    }
  }
  refresh();
}

TerminalEvent Terminal::wait_until(std::chrono::steady_clock::time_point deadline) {
  // ncurses may hold keys that it has read ahead, which `poll` cannot see.
  if (const int key = has_keyboard_ ? getch() : ERR; key != ERR) return event_for(key);
  const auto left =
      std::chrono::ceil<std::chrono::milliseconds>(deadline - std::chrono::steady_clock::now());
  std::array<pollfd, 3> sources{{{signals_, POLLIN, 0},
                                 {has_keyboard_ ? STDIN_FILENO : -1, POLLIN, 0},
                                 {STDOUT_FILENO, 0, 0}}};
  if (poll(sources.data(), sources.size(), std::max(0, static_cast<int>(left.count()))) == 0) {
    return {TerminalEvent::Kind::time};
  }
  if (sources[0].revents != 0) {
    obey_signal();
    return {TerminalEvent::Kind::redraw};
  }
  if (((sources[1].revents | sources[2].revents) & ~POLLIN) != 0)
    return {TerminalEvent::Kind::close};
  const int key = sources[1].revents != 0 ? getch() : ERR;
  return key == ERR ? TerminalEvent{TerminalEvent::Kind::redraw} : event_for(key);
}

// Lets the signal do what it would have done: end the command, stop it, or nothing. The next
// drawing takes the screen again.
void Terminal::obey_signal() const {
  signalfd_siginfo signal{};
  if (read(signals_, &signal, sizeof signal) < 0) return;
  const auto number = static_cast<int>(signal.ssi_signo);
  if (number == SIGWINCH) return;
  if (number == SIGCONT) {
    // The shell has had the terminal if SIGSTOP stopped the command.
    reset_prog_mode();
    clearok(curscr, true);
    return;
  }
  endwin();
  sigset_t set{};
  sigemptyset(&set);
  sigaddset(&set, number);
  raise(number);
  sigprocmask(SIG_UNBLOCK, &set, nullptr);
  sigprocmask(SIG_BLOCK, &set, nullptr);
}

}  // namespace warmpool::command
