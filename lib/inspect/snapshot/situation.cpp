#include "inspect/snapshot/situation.hpp"

#include <algorithm>
#include <map>

#include "base/units.hpp"

namespace warmpool {
namespace {

std::vector<diagnosis::Holder> holders_in(const Snapshot& snapshot, const PoolSnapshot& pool) {
  std::map<std::string_view, Holding> tags;
  const LabelRow* largest_site = nullptr;
  for (const LabelRow& row : pool.holders) {
    const Label& label = snapshot.labels.at(row.label);
    tags[label.tag].bytes += row.live.bytes;
    tags[label.tag].blocks += row.live.blocks;
    if (!label.stack.empty() &&
        (largest_site == nullptr || row.live.bytes > largest_site->live.bytes)) {
      largest_site = &row;
    }
  }
  std::vector<diagnosis::Holder> holders = pool.growing;
  if (largest_site != nullptr) {
    const Label& site = snapshot.labels[largest_site->label];
    if (std::ranges::find(holders, site, &diagnosis::Holder::label) == holders.end())
      holders.push_back({site, largest_site->live.bytes, largest_site->live.blocks});
  }
  for (const diagnosis::Holder& holder : pool.growing) {
    if (holder.label.stack.empty()) tags.erase(holder.label.tag);
  }
  for (const auto& [tag, live] : tags)
    holders.push_back({{std::string(tag), {}}, live.bytes, live.blocks});
  std::ranges::stable_sort(holders, std::greater(), &diagnosis::Holder::live_bytes);
  return holders;
}

Conditions conditions_in(const Snapshot& snapshot, const PoolSnapshot& pool) {
  Conditions conditions{.limit_bytes = pool.limit_bytes,
                        .headroom_bytes = pool.headroom_bytes,
                        .limit_set_by_call = pool.limit_set_by_call,
                        .preloaded = snapshot.preloaded};
  conditions.has_stacks = std::ranges::any_of(pool.holders, [&](const LabelRow& row) {
    return !snapshot.labels.at(row.label).stack.empty();
  });
  if (!pool.free_bytes) return conditions;
  conditions.outside_bytes =
      left_of(pool.total_bytes, *pool.free_bytes + pool.stats.reserved_bytes);
  for (const PoolSnapshot& other : snapshot.pools) {
    if (other.pool != pool.pool && other.kind == pool.kind && other.device == pool.device)
      conditions.other_pools_bytes += other.stats.reserved_bytes;
  }
  return conditions;
}

}  // namespace

diagnosis::Situation present_situation(const Snapshot& snapshot, const PoolSnapshot& pool) {
  diagnosis::Situation situation{.kind = pool.kind,
                                 .device = pool.device,
                                 .backing = pool.backing,
                                 .live_bytes = pool.stats.live_bytes,
                                 .live_blocks = pool.stats.live_blocks,
                                 .graph_bytes = pool.stats.graph_bytes,
                                 .graphs = pool.stats.graphs,
                                 .reserved_bytes = pool.stats.reserved_bytes,
                                 .total_bytes = pool.total_bytes,
                                 .conditions = conditions_in(snapshot, pool),
                                 .holders = holders_in(snapshot, pool)};
  for (const diagnosis::Holder& holder : situation.holders) {
    if (situation.framework.empty())
      situation.framework = diagnosis::framework_of(holder.label.tag);
  }
  return situation;
}

diagnosis::Situation diagnosed_situation(const Snapshot& snapshot, const PoolSnapshot& pool) {
  diagnosis::Situation present = present_situation(snapshot, pool);
  if (!pool.last_failure) {
    // Version 1 counts failures, but keeps nothing else of them.
    present.failed = pool.stats.failed_allocations != 0;
    return present;
  }
  const double since = static_cast<double>(snapshot.unix_milliseconds) -
                       static_cast<double>(pool.last_failure_unix_milliseconds.value_or(INT64_MAX));
  const bool leaks_now = has_leaked_since(*pool.last_failure, present, since / 1000);
  return leaks_now ? present : *pool.last_failure;
}

diagnosis::Diagnosis diagnose(const Snapshot& snapshot, const PoolSnapshot& pool) {
  return diagnose(diagnosed_situation(snapshot, pool));
}

}  // namespace warmpool
