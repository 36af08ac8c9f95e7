// A Terminal takes over the whole screen for as long as it lives. It gives the screen back before a
// signal ends or stops the command.
#pragma once

#include <termios.h>

#include <chrono>
#include <csignal>
#include <optional>
#include <string>
#include <vector>

namespace warmpool::command {

class Terminal {
 public:
  enum class Event { time, redraw, up, down, page_up, page_down, quit };

  static bool is_there();

  Terminal();
  Terminal(const Terminal&) = delete;
  Terminal& operator=(const Terminal&) = delete;
  ~Terminal();

  [[nodiscard]] static std::size_t rows();

  // Cuts the lines, which must be printable, to the screen's size.
  static void draw(const std::vector<std::string_view>& lines);

  Event wait_until(std::chrono::steady_clock::time_point deadline);

 private:
  void take();
  void give_back();
  void obey_signal();
  Event read_key();

  std::optional<termios> modes_;  // Empty if there is no keyboard.
  sigset_t mask_before_{};
  int signals_ = -1;
};

}  // namespace warmpool::command
