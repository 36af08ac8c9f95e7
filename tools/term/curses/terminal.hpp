// A Terminal takes over the whole screen, through ncurses, for as long as it lives. It gives the
// screen back before a signal ends or stops the command.
#pragma once

#include <chrono>
#include <csignal>

#include "term/event.hpp"
#include "term/screen.hpp"
#include "term/styled.hpp"

namespace warmpool::command {

class Terminal {
 public:
  // Throws Failure if the kind of terminal is unknown.
  Terminal();
  Terminal(const Terminal&) = delete;
  Terminal& operator=(const Terminal&) = delete;
  ~Terminal();

  [[nodiscard]] static ScreenSize size() { return screen_size(STDOUT_FILENO); }
  // Whether the user's locale says that the terminal shows UTF-8.
  [[nodiscard]] bool shows_unicode() const { return shows_unicode_; }

  // Cuts the lines to the screen's size.
  static void draw(const StyledLines& lines);

  TerminalEvent wait_until(std::chrono::steady_clock::time_point deadline);

 private:
  void obey_signal() const;

  bool shows_unicode_ = false;
  bool has_keyboard_ = false;
  sigset_t mask_before_{};
  int signals_ = -1;
};

}  // namespace warmpool::command
