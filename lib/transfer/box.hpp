// A copy of rows that lie at even distances, as the driver's 2-D and 3-D calls make.
#pragma once

#include <vector>

#include "transfer/route.hpp"

namespace warmpool::transfer {

// A plain copy is a box with one row. Its rows and layers must not overlap, and the end of each
// side must be an address.
struct Box {
  struct Side {
    CUdeviceptr begin = 0;
    Bytes pitch = 0;        // From one row to the next.
    Bytes layer_pitch = 0;  // From one layer to the next.
  };

  [[nodiscard]] Bytes bytes() const { return width * rows * layers; }
  // From the side's first byte to its last, with the gaps between them.
  [[nodiscard]] Bytes span_of(const Side& side) const {
    return (layers - 1) * side.layer_pitch + (rows - 1) * side.pitch + width;
  }

  Side host;
  Side device;
  Bytes width = 0;
  std::size_t rows = 1;
  std::size_t layers = 1;
};

// Empty if the box's rows or layers are too small for staging to beat the driver.
std::vector<Run> runs_of(Box box);

// Whether the host's side is pageable, and the device's side lies within one allocation or mapping
// of the current context, which is on `device`.
bool is_plain(const Box& box, CUcontext current, int device);

}  // namespace warmpool::transfer
