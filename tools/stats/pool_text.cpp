// The summary of a pool, for a reader who does not know how the pool works.
#include <algorithm>

#include "base/text.hpp"
#include "pool/diagnosis/diagnosis.hpp"
#include "stats/figures.hpp"
#include "stats/holders.hpp"
#include "stats/views.hpp"
#include "term/kinds.hpp"

namespace warmpool::command {
namespace {

constexpr std::size_t kWidestName = 160;

std::string growth_text(double bytes_per_second) {
  if (bytes_per_second == 0) return "";
  constexpr std::uint64_t kHour = 3600;
  constexpr double kMostBytes = 1e18;
  const double bytes = std::min(bytes_per_second * kHour, kMostBytes);
  return diagnosis::rate_text({static_cast<std::uint64_t>(bytes), kHour * 1'000'000'000});
}

std::string full_name(const NamedHolder& holder) {
  if (holder.name.empty()) return "(no tag or call site)";
  return holder.site.empty() ? holder.name : holder.name + ", from " + holder.site;
}

// Returns the heading and a row for each holder, with the first `count` figures and any growth.
std::vector<std::vector<std::string>> figures_of(const std::vector<NamedHolder>& holders,
                                                 const PoolSnapshot& pool, std::size_t count) {
  std::vector<std::vector<std::string>> rows{{"LIVE", "SHARE", "BLOCKS"}};
  for (const NamedHolder& holder : holders) {
    rows.push_back({to_text(holder.live.bytes), percent(holder.live.bytes, pool.stats.live_bytes),
                    std::to_string(holder.live.blocks)});
  }
  for (std::size_t i = 0; i < rows.size(); ++i) {
    rows[i].resize(count);
    if (holders.front().bytes_per_second == 0) continue;
    rows[i].push_back(i == 0 ? "GROWS BY" : growth_text(holders[i - 1].bytes_per_second));
  }
  return rows;
}

}  // namespace

std::string pool_title(const PoolSnapshot& pool, const TextForm& form) {
  std::string text = memory_of(pool);
  if (form.all || pool.pool != 0) text += formatted(", pool {}", pool.pool);
  if (!facts_about(pool.kind).on_device) return text + '\n';
  if (!pool.device_name.empty()) text += ": " + shortened(pool.device_name, 64);
  if (!pool.device_bus_id.empty()) text += ", bus id " + shortened(pool.device_bus_id, 32);
  if (!pool.device_uuid.empty()) text += ", " + shortened(pool.device_uuid, 64);
  return wrapped(text, form.columns);
}

std::string parts_text(const Snapshot& snapshot, const PoolSnapshot& pool) {
  const Stats& stats = pool.stats;
  Table table("lrl");
  const auto if_any = [&](const char* name, std::uint64_t bytes, const std::string& meaning) {
    if (bytes != 0) table.add({name, to_text(bytes), meaning});
  };
  table.add({"live", to_text(stats.live_bytes),
             formatted("in use, in {}; the peak was {}", count_of(stats.live_blocks, "block"),
                       to_text(stats.peak_live_bytes))});
  table.add({"cached", to_text(stats.cached_bytes), "freed, and kept for the next allocations"});
  if_any("waiting", stats.waiting_bytes, "freed, but the GPU may still be using it");
  if_any("graphs", stats.graph_bytes,
         "freed, but kept for " + count_of(stats.graphs, "CUDA graph"));
  table.add(
      {"= reserved", to_text(stats.reserved_bytes),
       "all that this pool holds; " +
           (pool.limit_bytes ? "its limit is " + to_text(*pool.limit_bytes) : "it has no limit")});

  const MemoryUse use = use_of(snapshot, pool);
  const KindFacts& facts = facts_about(pool.kind);
  if_any("other pools", use.pools_bytes - stats.reserved_bytes, "of this process");
  if (use.outside_bytes) {
    table.add({"outside", to_text(*use.outside_bytes), std::string(facts.other_users)});
  }
  table.add({"free", use.free_bytes ? to_text(*use.free_bytes) : "unknown",
             formatted("of {} on {}", to_text(use.total_bytes), facts.place)});
  if_any("paused", stats.paused_bytes, "given back for now; resuming needs this much again");
  return table.text();
}

std::string holders_text(const Snapshot& snapshot, const PoolSnapshot& pool, std::size_t most_rows,
                         std::size_t columns) {
  std::vector<NamedHolder> holders = named_holders(snapshot, pool);
  if (holders.empty()) return "";
  if (holders.size() > most_rows) {
    NamedHolder rest{formatted("({} more)", holders.size() - most_rows + 1), "", {}, 0};
    for (; holders.size() >= most_rows; holders.pop_back()) {
      rest.live.bytes += holders.back().live.bytes;
      rest.live.blocks += holders.back().live.blocks;
      rest.bytes_per_second += holders.back().bytes_per_second;
    }
    holders.push_back(std::move(rest));
  }
  // The counts of blocks and then the shares make way for long names, which say more.
  std::size_t widest = 0;
  for (const NamedHolder& holder : holders) {
    widest = std::max(widest, width_of(shortened(full_name(holder), kWidestName)));
  }
  for (std::size_t figures = 3;; --figures) {
    std::vector<std::vector<std::string>> rows = figures_of(holders, pool, figures);
    const std::string alignments = std::string(rows.front().size(), 'r') + 'l';
    Table bare(alignments);
    for (const auto& row : rows) bare.add(row);
    const std::size_t room = left_of(columns, bare.text().find('\n') + 2);
    if (room < widest && figures > 1) continue;
    Table table(alignments);
    for (std::size_t i = 0; i < rows.size(); ++i) {
      const std::size_t most = std::clamp<std::size_t>(room, 12, kWidestName);
      rows[i].push_back(i == 0 ? "HOLDER" : shortened(full_name(holders[i - 1]), most));
      table.add(std::move(rows[i]));
    }
    return table.text();
  }
}

}  // namespace warmpool::command
