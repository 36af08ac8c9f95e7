#include "preload/report/savings.hpp"

#include <algorithm>
#include <map>
#include <mutex>
#include <new>
#include <unordered_map>

#include "base/units.hpp"

namespace warmpool::preload::savings {
namespace {

using Shape = std::pair<Memory, Bytes>;

struct Live {
  Shape shape;
  Clock::duration allocation_time{};
};

struct Model {
  std::mutex mutex;
  std::unordered_map<CUdeviceptr, Live> live;
  std::map<Shape, std::uint64_t> cached;  // The number of free blocks of each shape.
  Estimate estimate;
};

Model& model() {
  static auto* const instance = new Model;  // Never destroyed, since static destructors call in.
  return *instance;
}

}  // namespace

void note_allocation(Memory memory, CUdeviceptr address, std::size_t bytes,
                     Clock::duration time) noexcept {
  Model& state = model();
  const std::lock_guard lock(state.mutex);
  Shape shape{memory, round_up(bytes, kUnit)};
  ++state.estimate.allocations;
  const auto fit = state.cached.lower_bound(shape);
  if (fit != state.cached.end() && fit->first <= Shape{memory, shape.second + shape.second / 7}) {
    shape = fit->first;
    if (--fit->second == 0) state.cached.erase(fit);
    ++state.estimate.reusable;
    state.estimate.saved += time;
  }
  state.live[address] = {shape, time};
}

Clock::duration note_free(CUdeviceptr address) noexcept {
  Model& state = model();
  const std::lock_guard lock(state.mutex);
  const auto block = state.live.extract(address);
  if (block.empty()) return {};
  ++state.cached[block.mapped().shape];
  return block.mapped().allocation_time;
}

// The driver does not say how much of a free was the wait, and waiting first to find out would
// change the program. So a free's own work is taken to be no longer than its allocation.
void note_free_time(Clock::duration allocation_time, Clock::duration time) noexcept {
  if (allocation_time == Clock::duration{}) return;
  Model& state = model();
  const std::lock_guard lock(state.mutex);
  const Clock::duration own_work = std::min(allocation_time, time);
  state.estimate.saved += own_work;
  state.estimate.waiting += time - own_work;
}

Estimate estimate() noexcept {
  const std::lock_guard lock(model().mutex);
  return model().estimate;
}

// The old model is not destroyed: a thread that no longer exists may have been changing it.
void restart_in_child() noexcept { new (&model()) Model; }

}  // namespace warmpool::preload::savings
