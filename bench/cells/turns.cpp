// Two streams take turns with one working set. An allocator that ties memory to a stream ends up
// holding two.
#include <algorithm>
#include <array>
#include <memory>
#include <random>
#include <vector>

#include "harness/cell.hpp"
#include "harness/device.hpp"
#include "harness/working_set.hpp"

namespace warmpool::bench {
namespace {

constexpr std::size_t kTurns = 8;

std::vector<std::size_t> split_into_blocks(std::size_t bytes, std::uint64_t seed) {
  std::mt19937_64 random(seed);
  std::vector<std::size_t> sizes;
  while (bytes > 0) {
    sizes.push_back(std::min(bytes, kMixedSizes.draw(random)));
    bytes -= sizes.back();
  }
  return sizes;
}

Figures take_turns(const Trial& trial, std::size_t set_bytes) {
  const auto allocator = trial.contender.make({});
  if (!allocator->peak_reserved_bytes()) return {};
  const std::array lanes{allocator->lane(stream_at(0)), allocator->lane(stream_at(1))};
  const std::vector<std::size_t> sizes = split_into_blocks(set_bytes, 0);
  std::vector<void*> blocks(sizes.size());

  for (std::size_t turn = 0; turn < kTurns; ++turn) {
    Lane& lane = *lanes[turn % 2];
    for (std::size_t i = 0; i < sizes.size(); ++i) blocks[i] = lane.allocate(sizes[i]);
    for (std::size_t i = 0; i < sizes.size(); ++i) lane.deallocate(blocks[i], sizes[i]);
    check(cudaStreamSynchronize(stream_at(turn % 2)), "cudaStreamSynchronize");
  }
  const auto reserved = static_cast<double>(allocator->peak_reserved_bytes().value_or(0));
  const auto live = static_cast<double>(set_bytes);
  return {{"peak_reserved_bytes", reserved}, {"peak_live_bytes", live}, {"ratio", reserved / live}};
}

}  // namespace

void add_turn_cells(Cells& cells) {
  cells.push_back(
      {"turns/256MiB", [](const Trial& trial) { return take_turns(trial, 256 * kMiB); }});
  cells.push_back({"turns/8GiB", [](const Trial& trial) { return take_turns(trial, 8 * kGiB); }});
}

}  // namespace warmpool::bench
