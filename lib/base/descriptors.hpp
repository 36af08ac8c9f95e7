#pragma once

#include <fcntl.h>

namespace warmpool {

// Copies a descriptor to above the numbers that programs and scripts choose for themselves, and
// leaves the low ones as the program would find them. Returns -1 on failure.
inline int copy_out_of_the_way(int descriptor, int command) {
  const int copy = fcntl(descriptor, command, 512);
  return copy >= 0 ? copy : fcntl(descriptor, command, 10);
}

}  // namespace warmpool
