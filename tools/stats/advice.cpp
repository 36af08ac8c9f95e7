#include <algorithm>

#include "base/printable.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "stats/figures.hpp"
#include "term/kinds.hpp"
#include "term/table.hpp"

namespace warmpool::command {
namespace {

constexpr std::size_t kMostRemedies = 2;

struct Remedy {
  std::uint64_t gain = 0;  // The most bytes that it could make room for.
  std::string text;
};

// What the pool could reserve now, if that is known.
std::optional<std::uint64_t> ceiling_of(const PoolSnapshot& pool, const MemoryUse& use) {
  if (!use.free_bytes) return pool.limit_bytes;
  return std::min(pool.limit_bytes.value_or(UINT64_MAX),
                  pool.stats.reserved_bytes + left_of(*use.free_bytes, pool.headroom_bytes));
}

bool is_short(const PoolSnapshot& pool, const MemoryUse& use) {
  if (pool.stats.failed_allocations != 0) return true;
  const auto ceiling = ceiling_of(pool, use);
  // Waiting memory causes no failure: the pool waits for it first.
  const std::uint64_t needed = pool.stats.live_bytes + pool.stats.graph_bytes;
  return ceiling && needed > *ceiling - *ceiling / 10;
}

std::string who_holds(const Snapshot& snapshot, const PoolSnapshot& pool) {
  const auto holds = [&](const std::string& who, const Holding& live) {
    return formatted("{} holds {} in {}, {} of what is live", who, to_text(live.bytes),
                     count_of(live.blocks, "block"), percent(live.bytes, pool.stats.live_bytes));
  };
  const std::vector<Holder> tags = holders_by_tag(snapshot, pool);
  if (tags.empty()) return "nothing is live now";
  if (!tags.front().label.tag.empty()) {
    return holds("the tag " + excerpt(tags.front().label.tag), tags.front().live);
  }
  std::vector<Holder> sites = holders_by_stack(snapshot, pool);
  std::erase_if(sites, [](const Holder& site) { return !site.label.tag.empty(); });
  std::uint64_t unknown = tags.front().live.bytes;
  for (const Holder& site : sites) unknown -= site.live.bytes;
  if (!sites.empty() && sites.front().live.bytes >= unknown) {
    return holds("the call site " + excerpt(sites.front().label.stack.front()), sites.front().live);
  }
  return to_text(unknown) +
         (sites.empty() ? " has no tag; run with WARMPOOL_STACKS=1MiB"
                        : " has no tag and was not sampled; run with WARMPOOL_STACKS=all") +
         " to see who allocates it";
}

void add_own_remedies(const PoolSnapshot& pool, std::vector<Remedy>& remedies) {
  const Stats& stats = pool.stats;
  remedies.push_back(
      {stats.graph_bytes, "destroy the graphs that are no longer launched: graphs hold " +
                              to_text(stats.graph_bytes)});
  if (pool.largest_free_bytes > stats.cached_bytes / 2) return;
  const std::string_view cure =
      pool.backing == "mapped" ? "lower WARMPOOL_PAGE_SIZE" : facts_about(pool.kind).against_gaps;
  remedies.push_back({stats.cached_bytes - pool.largest_free_bytes,
                      formatted("{}: {} is cached, but the largest free span is {}", cure,
                                to_text(stats.cached_bytes), to_text(pool.largest_free_bytes))});
}

// While the limit is what stops the pool, more room beside it would not help.
void add_remedies_beside(const Snapshot& snapshot, const PoolSnapshot& pool, const MemoryUse& use,
                         std::vector<Remedy>& remedies) {
  const KindFacts& facts = facts_about(pool.kind);
  const std::uint64_t kept_free = std::min(pool.headroom_bytes, use.free_bytes.value_or(0));
  const std::uint64_t possible = pool.stats.reserved_bytes + use.free_bytes.value_or(0) - kept_free;
  if (pool.limit_bytes && (!use.free_bytes || *pool.limit_bytes < possible)) {
    std::string text =
        formatted("raise {} from {}", facts.limit_variable, to_text(*pool.limit_bytes));
    if (use.free_bytes) text += formatted(": {} has room for {}", facts.place, to_text(possible));
    remedies.push_back({use.free_bytes ? possible - *pool.limit_bytes : UINT64_MAX, text});
    return;
  }
  remedies.push_back({kept_free, "lower WARMPOOL_HEADROOM from " + to_text(pool.headroom_bytes)});
  const std::uint64_t outside = use.outside_bytes.value_or(0);
  remedies.push_back(
      {outside,
       formatted(
           "see with `warmpool stats` and {} who else uses {}: {} is outside this process's pools",
           facts.monitor, facts.place, to_text(outside))});
  std::uint64_t idle = 0;
  for (const PoolSnapshot& other : snapshot.pools) {
    if (&other == &pool || !takes_from(other, pool)) continue;
    idle += other.stats.cached_bytes;
    remedies.push_back(
        {other.stats.live_bytes, formatted("free blocks of pool {}, {}, where {}", other.pool,
                                           memory_of(other), who_holds(snapshot, other))});
  }
  remedies.push_back(
      {idle, "trim the process's other pools, or use one pool: they cache " + to_text(idle)});
}

std::vector<Remedy> remedies_for(const Snapshot& snapshot, const PoolSnapshot& pool,
                                 const MemoryUse& use) {
  std::vector<Remedy> remedies;
  add_own_remedies(pool, remedies);
  add_remedies_beside(snapshot, pool, use, remedies);
  // A gain of under a tenth is not worth naming.
  std::erase_if(remedies,
                [&](const Remedy& each) { return each.gain <= pool.stats.reserved_bytes / 10; });
  std::stable_sort(remedies.begin(), remedies.end(),
                   [](const Remedy& a, const Remedy& b) { return a.gain > b.gain; });
  if (remedies.size() > kMostRemedies) remedies.resize(kMostRemedies);
  if (remedies.empty()) {
    remedies.push_back(
        {0,
         formatted(
             "ask for less, or free blocks sooner: up to {} was live, of {} that the pool can have",
             to_text(pool.stats.peak_live_bytes),
             to_text(ceiling_of(pool, use).value_or(use.total_bytes)))});
  }
  return remedies;
}

}  // namespace

std::vector<std::string> advice_for(const Snapshot& snapshot) {
  std::vector<std::string> lines;
  for (const PoolSnapshot& pool : snapshot.pools) {
    const MemoryUse use = use_of(snapshot, pool);
    if (!is_short(pool, use)) continue;
    const std::uint64_t failures = pool.stats.failed_allocations;
    const std::string state =
        failures != 0 ? "has refused " + count_of(failures, "allocation") : "is nearly full";
    lines.push_back(formatted("pool {}, {}, {}: {}", pool.pool, memory_of(pool), state,
                              who_holds(snapshot, pool)));
    for (Remedy& each : remedies_for(snapshot, pool, use)) lines.push_back(std::move(each.text));
  }
  return lines;
}

}  // namespace warmpool::command
