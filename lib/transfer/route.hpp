// Turns the pieces that a caller wants copied into runs, each of which the driver can copy in one
// call.
#pragma once

#include <cuda.h>

#include <span>
#include <vector>

#include "base/units.hpp"
#include "warmpool/pool.hpp"

namespace warmpool::transfer {

enum class Direction { to_device, to_host };

// Completes "cannot ...".
inline const char* action_of(Direction direction) {
  return direction == Direction::to_device ? "copy to the device" : "copy to the host";
}

// The gaps in a run: after every `width` bytes, each side goes on at its next row.
struct Rows {
  Bytes width = 0;  // Zero for a run without gaps.
  Bytes host_pitch = 0;
  Bytes device_pitch = 0;
};

struct Run {
  std::byte* host = nullptr;
  CUdeviceptr device = 0;
  Bytes bytes = 0;
  Bytes offset = 0;  // The total size of the earlier runs.
  // Whether this run follows the previous one on the device, within one allocation.
  bool continues = false;
  Rows rows{};  // Only a staged run may have gaps.
};

struct Route {
  std::vector<Run> pinned;  // Managed memory too: the device reaches both in the stream's order.
  std::vector<Run> pageable;
};

inline Bytes bytes_of(std::span<const Run> runs) {
  return runs.empty() ? 0 : runs.back().offset + runs.back().bytes;
}

// Throws for a piece that cannot be right, and gives whether there is anything to copy. Asks the
// driver nothing.
bool check_pieces(Direction direction, std::span<const Copy> pieces);

// Throws if a piece's host side is device memory.
Route find_route(Direction direction, std::span<const Copy> pieces);

}  // namespace warmpool::transfer
