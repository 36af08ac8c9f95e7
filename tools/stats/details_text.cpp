// The tables that `--all` adds to the summary of a pool.
#include <algorithm>

#include "base/text.hpp"
#include "record/call_site.hpp"
#include "stats/figures.hpp"
#include "stats/views.hpp"
#include "term/table.hpp"

namespace warmpool::command {
namespace {

using std::to_string;

constexpr std::size_t kMostRows = 12;
constexpr std::size_t kMostSites = 8;
constexpr std::size_t kMostFrames = 4;

std::string calls_text(const PoolSnapshot& pool) {
  const Stats& stats = pool.stats;
  Table table("lrl");
  const auto tier = [&](const char* name, std::uint64_t count) {
    table.add({name, to_string(count), percent(count, stats.allocations)});
  };
  table.add({"allocations", to_string(stats.allocations),
             formatted("{} failed; {}", stats.failed_allocations,
                       count_of(stats.deallocations, "free"))});
  tier("  from the thread's cache", stats.thread_cache_hits);
  tier("  from the stream's freed memory", stats.stream_heap_hits);
  tier("  from other freed or new memory", misses_of(stats));
  table.add({"pieces taken from the driver", to_string(stats.driver_allocations),
             formatted("{} given back", stats.driver_frees)});
  table.add({"pages moved to close gaps", to_string(stats.page_moves)});
  table.add(
      {"events recorded after frees", to_string(stats.fences), "they tell when the GPU is done"});
  table.add({"waits for all the GPU's work", to_string(stats.context_waits)});
  return table.text();
}

// Only the calls that leave the inline path are timed, whichever tier then serves them.
std::string times_text(const Latency& times) {
  const std::uint64_t count = count_in(times);
  if (count == 0) return "";
  std::string total = formatted("  {} left the quickest path, and took {}\n",
                                count_of(count, "allocation"), duration_text(times.nanoseconds));
  if (count == 1) return total;
  return total + formatted("  half of them took under {}, 99% under {}, and the slowest {}\n",
                           duration_text(nanoseconds_for(times, 0.5)),
                           duration_text(nanoseconds_for(times, 0.99)),
                           duration_text(times.worst_nanoseconds));
}

std::string layout_text(const PoolSnapshot& pool) {
  std::string text =
      formatted("  the pool has held up to {}; its largest free piece is {}\n",
                to_text(pool.stats.peak_reserved_bytes), to_text(pool.largest_free_bytes));
  std::string_view form;
  if (pool.backing == "mapped") form = "pages that it can move";
  if (pool.backing == "whole") form = "one driver allocation for each large block";
  if (pool.backing == "slabs") form = "large pieces that it divides";
  if (form.empty()) return text;
  return text + formatted("  it takes memory as {} (backing {})\n", form, pool.backing);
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

// Starts at the user's own frame, and leaves out the frames of frameworks and system libraries.
std::vector<std::string> frames_to_show(const std::vector<std::string>& stack) {
  const std::size_t own = own_frame(stack);
  std::vector<std::string> frames;
  for (std::size_t i = own; i < stack.size() && frames.size() < kMostFrames; ++i) {
    if (i != own && author_of(stack[i]) == Author::framework) continue;
    frames.push_back(shortened(short_frame(stack[i]), 160));
  }
  return frames;
}

std::string sites_text(const Snapshot& snapshot, const PoolSnapshot& pool) {
  const std::vector<Holder> sites = holders_by_stack(snapshot, pool);
  if (sites.empty()) return "";
  Table table("rrl");
  table.add({"LIVE", "BLOCKS", "SAMPLED CALL SITE"});
  for (std::size_t i = 0; i < std::min(sites.size(), kMostSites); ++i) {
    const auto& [label, live] = sites[i];
    const std::string tag = label.tag.empty() ? "" : "[" + shortened(label.tag, 48) + "] ";
    const std::vector<std::string> frames = frames_to_show(label.stack);
    table.add({to_text(live.bytes), to_string(live.blocks), tag + frames.front()});
    for (std::size_t frame = 1; frame < frames.size(); ++frame) {
      table.add({"", "", "  from " + frames[frame]});
    }
  }
  if (sites.size() > kMostSites) {
    table.add({"", "", formatted("({} more with --json)", sites.size() - kMostSites)});
  }
  return '\n' + table.text();
}

}  // namespace

std::string details_text(const Snapshot& snapshot, const PoolSnapshot& pool) {
  // Without call sites, the table of holders is the table of tags.
  const std::string sites = sites_text(snapshot, pool);
  return (sites.empty() ? "" : tags_text(snapshot, pool)) + sites + sizes_text(pool) +
         holdings_text("STREAM ID", pool.streams, pool, true) + '\n' + calls_text(pool) + '\n' +
         times_text(pool.slow_paths) + layout_text(pool) + driver_text(pool);
}

}  // namespace warmpool::command
