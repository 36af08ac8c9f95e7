#include <algorithm>

#include "base/text.hpp"
#include "stats/figures.hpp"
#include "stats/views.hpp"
#include "term/kinds.hpp"
#include "term/table.hpp"

namespace warmpool::command {
namespace {

using std::to_string;

constexpr std::size_t kMostRows = 12;
constexpr std::size_t kMostSites = 5;
constexpr std::size_t kMostFrames = 6;

std::string parts_text(const Snapshot& snapshot, const PoolSnapshot& pool) {
  const Stats& stats = pool.stats;
  Table table("lrl");
  table.add({"live", to_text(stats.live_bytes),
             count_of(stats.live_blocks, "block") + "; peak " + to_text(stats.peak_live_bytes)});
  table.add({"cached", to_text(stats.cached_bytes),
             "largest free span " + to_text(pool.largest_free_bytes)});
  table.add({"waiting on fences", to_text(stats.waiting_bytes),
             to_text(stats.unfenced_bytes) + " not fenced yet"});
  table.add({"held by graphs", to_text(stats.graph_bytes), count_of(stats.graphs, "graph")});
  table.add({"= reserved", to_text(stats.reserved_bytes),
             "peak " + to_text(stats.peak_reserved_bytes) + "; " +
                 (pool.limit_bytes ? "limit " + to_text(*pool.limit_bytes) : "no limit")});

  const MemoryUse use = use_of(snapshot, pool);
  const auto if_known = [](auto bytes) { return bytes ? to_text(*bytes) : "unknown"; };
  if (const std::uint64_t others = use.pools_bytes - stats.reserved_bytes) {
    table.add({"other pools", to_text(others), "of this process"});
  }
  const KindFacts& facts = facts_about(pool.kind);
  table.add({"outside the pool", if_known(use.outside_bytes), std::string(facts.other_users)});
  table.add({"free", if_known(use.free_bytes)});
  table.add({formatted("= {}", facts.total), to_text(use.total_bytes)});
  return table.text();
}

std::string calls_text(const PoolSnapshot& pool) {
  const Stats& stats = pool.stats;
  Table table("lrl");
  const auto tier = [&](const char* name, std::uint64_t count) {
    table.add({name, to_string(count), percent(count, stats.allocations)});
  };
  table.add({"allocations", to_string(stats.allocations),
             formatted("{} failed; {}", stats.failed_allocations,
                       count_of(stats.deallocations, "free"))});
  tier("  thread cache", stats.thread_cache_hits);
  tier("  stream heap", stats.stream_heap_hits);
  tier("  shared heap or new", misses_of(stats));
  table.add(
      {"driver allocations", to_string(stats.driver_allocations),
       count_of(stats.driver_frees, "free") + "; " + count_of(stats.page_moves, "page move")});
  table.add(
      {"fences", to_string(stats.fences), count_of(stats.context_waits, "context-wide wait")});
  const Latency& slow = pool.slow_paths;
  table.add({"slow paths", to_string(count_in(slow)),
             count_in(slow) == 0 ? ""
                                 : formatted("{} in all; half within {}, 99% within {}, worst {}",
                                             duration_text(slow.nanoseconds),
                                             duration_text(nanoseconds_for(slow, 0.5)),
                                             duration_text(nanoseconds_for(slow, 0.99)),
                                             duration_text(slow.worst_nanoseconds))});
  return table.text();
}

std::string driver_text(const PoolSnapshot& pool) {
  std::vector<DriverCallRow> rows = pool.driver_calls;
  std::erase_if(rows, [](const DriverCallRow& row) { return row.calls == 0; });
  if (rows.empty()) return "";
  std::stable_sort(rows.begin(), rows.end(),
                   [](const auto& a, const auto& b) { return a.nanoseconds > b.nanoseconds; });
  Table table("lrrr");
  table.add({"DRIVER CALL", "CALLS", "TIME", "EACH"});
  for (const DriverCallRow& row : rows) {
    table.add({shortened(row.name, 40), to_string(row.calls), duration_text(row.nanoseconds),
               duration_text(row.nanoseconds / row.calls)});
  }
  return '\n' + table.text();
}

// Shows the largest rows in their original order, and one row for the rest, so that the table still
// adds up.
std::string holdings_text(const char* title, std::vector<StreamRow> rows, const PoolSnapshot& pool,
                          bool with_freed = false) {
  const auto weight = [](const StreamRow& row) {
    return row.live.bytes + row.cached_bytes + row.waiting_bytes;
  };
  std::erase_if(rows, [&](const StreamRow& row) { return weight(row) == 0; });
  if (rows.empty()) return "";
  std::vector<const StreamRow*> order;
  order.reserve(rows.size());
  for (const StreamRow& row : rows) order.push_back(&row);
  StreamRow rest;
  if (rows.size() > kMostRows) {
    std::stable_sort(order.begin(), order.end(),
                     [&](auto* a, auto* b) { return weight(*a) > weight(*b); });
    rest.name = formatted("({} more)", rows.size() - kMostRows + 1);
    for (; order.size() >= kMostRows; order.pop_back()) {
      rest.live.bytes += order.back()->live.bytes;
      rest.live.blocks += order.back()->live.blocks;
      rest.cached_bytes += order.back()->cached_bytes;
      rest.waiting_bytes += order.back()->waiting_bytes;
    }
    std::sort(order.begin(), order.end());
    order.push_back(&rest);
  }
  Table table("lrrrrr");
  const auto if_freed = [&](const std::string& text) { return with_freed ? text : ""; };
  table.add({title, "LIVE", "SHARE", "BLOCKS", if_freed("CACHED"), if_freed("WAITING")});
  for (const StreamRow* row : order) {
    table.add({shortened(row->name, 48), to_text(row->live.bytes),
               percent(row->live.bytes, pool.stats.live_bytes), to_string(row->live.blocks),
               if_freed(to_text(row->cached_bytes)), if_freed(to_text(row->waiting_bytes))});
  }
  return '\n' + table.text();
}

std::string tags_text(const Snapshot& snapshot, const PoolSnapshot& pool) {
  std::vector<StreamRow> rows;
  for (const Holder& holder : holders_by_tag(snapshot, pool)) {
    rows.push_back({holder.label.tag.empty() ? "(no tag)" : holder.label.tag, holder.live});
  }
  return holdings_text("TAG", std::move(rows), pool);
}

std::string sizes_text(const PoolSnapshot& pool) {
  std::vector<StreamRow> rows;
  rows.reserve(pool.sizes.size());
  for (const SizeRow& row : pool.sizes) rows.push_back({to_text(row.up_to), row.live});
  return holdings_text("SIZE UP TO", std::move(rows), pool);
}

std::string sites_text(const Snapshot& snapshot, const PoolSnapshot& pool) {
  const std::vector<Holder> sites = holders_by_stack(snapshot, pool);
  if (sites.empty()) return "";
  Table table("rrl");
  table.add({"LIVE", "BLOCKS", "SAMPLED CALL SITE"});
  for (std::size_t i = 0; i < std::min(sites.size(), kMostSites); ++i) {
    const auto& [label, live] = sites[i];
    const std::string tag = label.tag.empty() ? "" : "[" + shortened(label.tag, 48) + "] ";
    table.add({to_text(live.bytes), to_string(live.blocks), tag + shortened(label.stack[0], 160)});
    for (std::size_t frame = 1; frame < std::min(label.stack.size(), kMostFrames); ++frame) {
      table.add({"", "", "  from " + shortened(label.stack[frame], 160)});
    }
  }
  if (sites.size() > kMostSites) {
    table.add({"", "", formatted("({} more with --json)", sites.size() - kMostSites)});
  }
  return '\n' + table.text();
}

}  // namespace

std::string pool_text(const Snapshot& snapshot, const PoolSnapshot& pool) {
  std::string text = formatted("pool {}, {}", pool.pool, memory_of(pool));
  if (facts_about(pool.kind).on_device && !pool.device_name.empty()) {
    text += " (" + shortened(pool.device_name, 64) + ")";
  }
  if (!was_used(pool)) return text + ": not used\n";
  if (!pool.backing.empty()) text += ", backing " + shortened(pool.backing, 16);
  return text + '\n' + parts_text(snapshot, pool) + tags_text(snapshot, pool) +
         sites_text(snapshot, pool) + sizes_text(pool) +
         holdings_text("STREAM", pool.streams, pool, true) + '\n' + calls_text(pool) +
         driver_text(pool);
}

}  // namespace warmpool::command
