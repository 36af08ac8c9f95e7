// A lane for each thread, and the loop that the cells of one size time.
#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "harness/allocator.hpp"
#include "harness/device.hpp"

namespace warmpool::bench {

using Lanes = std::vector<std::unique_ptr<Lane>>;

inline Lanes open_lanes(Allocator& allocator, std::size_t count) {
  Lanes lanes(count);
  for (std::size_t i = 0; i < count; ++i) lanes[i] = allocator.lane(stream_at(i));
  return lanes;
}

inline void allocate_and_free(Lane& lane, std::size_t bytes, std::size_t steps) {
  for (std::size_t i = 0; i < steps; ++i) lane.deallocate(lane.allocate(bytes), bytes);
}

}  // namespace warmpool::bench
