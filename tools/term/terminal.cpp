#include "term/terminal.hpp"

#include <poll.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <iostream>
#include <system_error>

#include "term/screen.hpp"
#include "term/table.hpp"

namespace warmpool::command {
namespace {

// The first switches to the alternate screen, hides the cursor and stops wrapping. The second
// undoes that.
constexpr const char* kTake = "\x1b[?1049h\x1b[?25l\x1b[?7l";
constexpr const char* kGiveBack = "\x1b[?7h\x1b[?25h\x1b[?1049l";

}  // namespace

bool Terminal::is_there() {
  const char* const kind = std::getenv("TERM");
  return isatty(STDOUT_FILENO) != 0 && (kind == nullptr || std::string_view(kind) != "dumb");
}

Terminal::Terminal() {
  sigset_t set{};
  sigemptyset(&set);
  for (const int number :
       {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGALRM, SIGUSR1, SIGUSR2, SIGTSTP, SIGCONT, SIGWINCH}) {
    sigaddset(&set, number);
  }
  signals_ = signalfd(-1, &set, SFD_CLOEXEC);
  if (signals_ < 0) throw std::system_error(errno, std::generic_category(), "signalfd");
  sigprocmask(SIG_BLOCK, &set, &mask_before_);
  take();
}

Terminal::~Terminal() {
  give_back();
  close(signals_);
  sigprocmask(SIG_SETMASK, &mask_before_, nullptr);
}

void Terminal::take() {
  // A job in the background, as under `timeout`, would be stopped for touching the keyboard.
  const pid_t foreground = tcgetpgrp(STDIN_FILENO);
  termios modes{};
  if ((foreground < 0 || foreground == getpgrp()) && tcgetattr(STDIN_FILENO, &modes) == 0) {
    if (!modes_) modes_ = modes;
    modes.c_lflag &= ~static_cast<tcflag_t>(ICANON | ECHO);
    modes.c_cc[VMIN] = 1;
    modes.c_cc[VTIME] = 0;
    tcsetattr(STDIN_FILENO, TCSANOW, &modes);
  }
  std::cout << kTake << std::flush;
}

void Terminal::give_back() {
  std::cout << kGiveBack << std::flush;
  if (modes_) tcsetattr(STDIN_FILENO, TCSANOW, &*modes_);
  modes_.reset();
}

std::size_t Terminal::rows() { return screen_size(STDOUT_FILENO).rows; }

void Terminal::draw(const std::vector<std::string_view>& lines) {
  const ScreenSize size = screen_size(STDOUT_FILENO);
  std::string text = "\x1b[H";
  for (std::size_t row = 0; row < size.rows; ++row) {
    text += row == 0 ? "\x1b[K" : "\r\n\x1b[K";
    if (row < lines.size()) text += fit(lines[row], size.columns);
  }
  std::cout << text << std::flush;
}

Terminal::Event Terminal::wait_until(std::chrono::steady_clock::time_point deadline) {
  if (!std::cout) return Event::quit;
  const auto left =
      std::chrono::ceil<std::chrono::milliseconds>(deadline - std::chrono::steady_clock::now());
  std::array<pollfd, 2> sources{{{signals_, POLLIN, 0}, {modes_ ? STDIN_FILENO : -1, POLLIN, 0}}};
  const int ready =
      poll(sources.data(), sources.size(), std::max(0, static_cast<int>(left.count())));
  if (ready == 0) return Event::time;
  if (sources[0].revents != 0) obey_signal();
  return sources[0].revents == 0 && sources[1].revents != 0 ? read_key() : Event::redraw;
}

// Lets the signal do what it would have done: end the command, stop it, or nothing.
void Terminal::obey_signal() {
  signalfd_siginfo signal{};
  if (read(signals_, &signal, sizeof signal) < 0) return;
  const auto number = static_cast<int>(signal.ssi_signo);
  if (number == SIGWINCH) return;
  if (number == SIGCONT) return take();
  give_back();
  sigset_t set{};
  sigemptyset(&set);
  sigaddset(&set, number);
  raise(number);
  sigprocmask(SIG_UNBLOCK, &set, nullptr);
  sigprocmask(SIG_BLOCK, &set, nullptr);
  take();
}

Terminal::Event Terminal::read_key() {
  std::array<char, 64> bytes{};
  const ssize_t got = read(STDIN_FILENO, bytes.data(), bytes.size());
  if (got <= 0) return Event::quit;
  const std::string_view keys(bytes.data(), static_cast<std::size_t>(got));
  // F2 sends an escape sequence that ends in Q.
  if (keys.find('q') != std::string_view::npos || keys == "Q") return Event::quit;
  if (keys.ends_with('k') || keys.ends_with("[A") || keys.ends_with("OA")) return Event::up;
  if (keys.ends_with('j') || keys.ends_with("[B") || keys.ends_with("OB")) return Event::down;
  if (keys.ends_with('b') || keys.ends_with("[5~")) return Event::page_up;
  if (keys.ends_with(' ') || keys.ends_with("[6~")) return Event::page_down;
  return Event::redraw;
}

}  // namespace warmpool::command
