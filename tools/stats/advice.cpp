#include "base/text.hpp"
#include "inspect/snapshot/situation.hpp"
#include "stats/figures.hpp"

namespace warmpool::command {

std::vector<std::string> advice_for(const Snapshot& snapshot) {
  std::vector<std::string> lines;
  for (const PoolSnapshot& pool : snapshot.pools) {
    const diagnosis::Diagnosis found = diagnose(snapshot, pool);
    if (found.cause == diagnosis::Cause::none) continue;
    std::string state;
    if (const std::uint64_t failures = pool.stats.failed_allocations; failures != 0) {
      state = ", has refused " + count_of(failures, "allocation");
    } else if (found.cause != diagnosis::Cause::leak) {
      state = ", is nearly full";
    }
    lines.push_back(
        formatted("pool {}, {}{}: {}", pool.pool, memory_of(pool), state, found.headline));
    for (const diagnosis::Remedy& remedy : found.remedies) lines.push_back(to_line(remedy));
  }
  return lines;
}

}  // namespace warmpool::command
