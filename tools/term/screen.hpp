#pragma once

#include <sys/ioctl.h>

#include <cstddef>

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

}  // namespace warmpool::command
