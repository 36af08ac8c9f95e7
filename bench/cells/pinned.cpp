// Pinned host memory: reusing it, getting more, and how much is pinned for what is live.
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "harness/cell.hpp"
#include "harness/device.hpp"
#include "harness/pairs.hpp"
#include "harness/timing.hpp"
#include "harness/working_set.hpp"

namespace warmpool::bench {
namespace {

constexpr std::size_t kGrowths = 3;

// An allocator that put the pinning off until later would look fast.
void require_pinned(const void* address) {
  cudaPointerAttributes attributes{};
  check(cudaPointerGetAttributes(&attributes, address), "cudaPointerGetAttributes");
  if (attributes.type != cudaMemoryTypeHost) throw std::runtime_error("the block is not pinned");
}

Figures grow(const Trial& trial) {
  if (!trial.contender.make_pinned) return {};
  std::vector<double> samples(kGrowths);
  for (double& sample : samples) {
    const auto allocator = trial.contender.make_pinned();
    const auto lane = allocator->lane(stream_at(0));
    void* first = lane->allocate(4 * kKiB);  // Starting up is not growing.
    void* block = nullptr;
    sample = ns_per_step(1, [&] { block = lane->allocate(kGiB); });
    require_pinned(block);
    require_pinned(static_cast<char*>(block) + kGiB - 1);
    lane->deallocate(block, kGiB);
    lane->deallocate(first, 4 * kKiB);
  }
  return summarize(samples);
}

// Just over a power of two, where rounding costs most.
Figures hold(const Trial& trial) {
  constexpr std::size_t kBytes = 33 * kMiB;
  if (!trial.contender.make_pinned) return {};
  const auto allocator = trial.contender.make_pinned();
  if (!allocator->peak_reserved_bytes()) return {};
  const auto lane = allocator->lane(stream_at(0));
  std::vector<void*> blocks(100);
  for (void*& block : blocks) block = lane->allocate(kBytes);
  const auto reserved = static_cast<double>(allocator->peak_reserved_bytes().value_or(0));
  for (void* block : blocks) lane->deallocate(block, kBytes);
  const auto live = static_cast<double>(blocks.size() * kBytes);
  return {{"peak_reserved_bytes", reserved}, {"peak_live_bytes", live}, {"ratio", reserved / live}};
}

}  // namespace

void add_pinned_cells(Cells& cells) {
  add_pair_cells(cells, "pinned", &Contender::make_pinned);
  cells.push_back({"pinning/1GiB", grow});
  cells.push_back({"pinned-memory/33MiB", hold});
}

}  // namespace warmpool::bench
