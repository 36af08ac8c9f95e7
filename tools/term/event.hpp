#pragma once

namespace warmpool::command {

struct TerminalEvent {
  // `time` is the deadline, and `close` is the end of the terminal. `redraw` is any other reason to
  // wake, such as a new size.
  enum class Kind {
    time,
    close,
    redraw,
    letter,
    up,
    down,
    page_up,
    page_down,
    home,
    end,
    enter,
    back
  };

  Kind kind = Kind::redraw;
  char letter = '\0';
};

}  // namespace warmpool::command
