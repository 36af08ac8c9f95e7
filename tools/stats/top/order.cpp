#include "stats/top/order.hpp"

#include <algorithm>

#include "stats/trouble.hpp"

namespace warmpool::command {
namespace {

// The heaviest process comes first.
double weight_of(const Board& board, const Process& process, SortKey key) {
  if (key == SortKey::pid) return -static_cast<double>(process.snapshot.pid);
  const PoolSnapshot* const first = main_pool(process);
  if (key == SortKey::state) {
    return static_cast<int>(first != nullptr ? trouble_of(process, *first) : Trouble::none);
  }
  if (key == SortKey::gpu) {
    const std::string gpu = first != nullptr ? gpu_key(*first) : "";
    return static_cast<double>(board.gpus().end() -
                               std::ranges::find(board.gpus(), gpu, &PhysicalGpu::key));
  }
  std::uint64_t sum = 0;
  for (const PoolSnapshot& pool : process.snapshot.pools) {
    if (key == SortKey::reserved) sum += pool.stats.reserved_bytes;
    if (key == SortKey::live) sum += pool.stats.live_bytes;
    if (key == SortKey::allocations) {
      sum += board.history_of(process, pool).allocations_per_second.value_or(0);
    }
  }
  return static_cast<double>(sum);
}

}  // namespace

std::vector<const Process*> sorted_processes(const Board& board, ProcessOrder order) {
  std::vector<const Process*> processes;
  std::map<const Process*, std::pair<double, double>> weights;
  for (const Process& process : board.survey().processes) {
    processes.push_back(&process);
    weights[&process] = {weight_of(board, process, order.key),
                         weight_of(board, process, SortKey::reserved)};
  }
  std::stable_sort(processes.begin(), processes.end(),
                   [&](const Process* a, const Process* b) { return weights[a] > weights[b]; });
  if (order.reversed) std::ranges::reverse(processes);
  return processes;
}

}  // namespace warmpool::command
