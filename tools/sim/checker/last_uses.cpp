#include "sim/checker/last_uses.hpp"

#include <iterator>

namespace warmpool::sim {

std::optional<Use> LastUses::replace(std::size_t begin, std::size_t end, const Use& use,
                                     const Clock& before) {
  split_at(begin);
  split_at(end);
  std::optional<Use> unordered;
  auto run = runs_.lower_bound(begin);
  while (run != runs_.end() && run->first < end) {
    if (!before.covers(run->second.use.tick)) unordered = run->second.use;
    run = runs_.erase(run);
  }
  runs_.emplace_hint(run, begin, Run{end, use});
  return unordered;
}

std::optional<Use> LastUses::unfinished(std::size_t begin, std::size_t end) const {
  auto run = runs_.upper_bound(begin);
  if (run != runs_.begin()) --run;
  for (; run != runs_.end() && run->first < end; ++run) {
    if (run->second.end > begin && !run->second.use.tick.known()) return run->second.use;
  }
  return std::nullopt;
}

void LastUses::split_at(std::size_t offset) {
  const auto next = runs_.lower_bound(offset);
  if (next == runs_.begin()) return;
  Run& run = std::prev(next)->second;
  if (run.end <= offset) return;
  runs_.emplace_hint(next, offset, run);
  run.end = offset;
}

}  // namespace warmpool::sim
