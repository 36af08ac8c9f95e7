#pragma once

#include <sys/ioctl.h>
#include <unistd.h>

#include <cstddef>
#include <cstdlib>
#include <string_view>

namespace warmpool::command {

struct ScreenSize {
  std::size_t rows = 24;
  std::size_t columns = 80;
};

// Returns the size of the terminal behind a descriptor, or the usual size if it tells none.
inline ScreenSize screen_size(int descriptor) {
  winsize told{};
  ioctl(descriptor, TIOCGWINSZ, &told);
  ScreenSize size;
  if (told.ws_row != 0) size.rows = told.ws_row;
  if (told.ws_col != 0) size.columns = told.ws_col;
  return size;
}

// Whether the descriptor is a terminal that can move its cursor.
inline bool is_screen(int descriptor) {
  const char* const kind = std::getenv("TERM");
  return isatty(descriptor) != 0 && (kind == nullptr || std::string_view(kind) != "dumb");
}

}  // namespace warmpool::command
