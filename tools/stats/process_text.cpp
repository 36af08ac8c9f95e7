#include <algorithm>
#include <array>
#include <ctime>

#include "base/printable.hpp"
#include "base/text.hpp"
#include "stats/figures.hpp"
#include "stats/gpus.hpp"
#include "stats/trouble.hpp"
#include "stats/views.hpp"

namespace warmpool::command {
namespace {

// The usual terminal has 24 rows, and the shell's next prompt takes one.
constexpr std::size_t kScreenRows = 23;
constexpr std::size_t kFewestHolders = 3;
constexpr std::size_t kMostHolders = 12;
constexpr std::size_t kMostOtherPools = 3;

std::string who(const Snapshot& snapshot, const TextForm& form) {
  std::string text = formatted("process {}", snapshot.pid);
  if (!snapshot.host.empty()) text += " on " + shortened(snapshot.host, 64);
  if (snapshot.rank) text += formatted(", rank {}", *snapshot.rank);
  if (snapshot.local_rank) text += formatted(", local rank {}", *snapshot.local_rank);
  if (!snapshot.job.empty()) text += ", job " + shortened(snapshot.job, 64);
  const std::size_t room = form.all ? kAnyWidth : left_of(form.columns, width_of(text) + 2);
  return text + ": " + shortened(snapshot.command, std::clamp<std::size_t>(room, 10, 200));
}

std::string date_of(const Snapshot& snapshot) {
  if (snapshot.unix_milliseconds == 0) return "an unknown time";
  const std::time_t seconds = snapshot.unix_milliseconds / 1000;
  std::tm parts{};
  std::array<char, 64> text{};
  if (gmtime_r(&seconds, &parts) != nullptr) {
    std::strftime(text.data(), text.size(), "%F %T UTC", &parts);
  }
  return text.data();
}

std::string when(const Process& process) {
  const Snapshot& snapshot = process.snapshot;
  std::string text;
  if (process.running) {
    const std::uint64_t age = age_in_milliseconds(snapshot);
    text = formatted("running; these figures are {}.{} s old", age / 1000, age % 1000 / 100);
  } else if (snapshot.reason == "published") {
    text = "no longer updated; published at " + date_of(snapshot);
  } else {
    text = "snapshot (" + shortened(snapshot.reason, 40) + ") of " + date_of(snapshot);
  }
  if (snapshot.preloaded) text += "; preloaded";
  if (snapshot.simulated) text += "; simulated driver";
  return text;
}

std::size_t count_lines(std::string_view text) { return lines_of(text).size(); }

std::string pool_in_a_line(const Process& process, const PoolSnapshot& pool) {
  std::string text = memory_of(pool);
  if (pool.pool != 0) text += formatted(", pool {}", pool.pool);
  if (!gpu_key(pool).empty() && !pool.device_bus_id.empty()) {
    text += " (" + shortened(pool.device_bus_id, 32) + ")";
  }
  text += formatted(": {} live, {} reserved", to_text(pool.stats.live_bytes),
                    to_text(pool.stats.reserved_bytes));
  if (const std::string state = state_of(process, pool).text; state != "-") text += "; " + state;
  return text + '\n';
}

// The pools in trouble come first.
std::string other_pools_text(const Process& process, const PoolSnapshot& shown) {
  std::vector<const PoolSnapshot*> others;
  for (const PoolSnapshot& pool : process.snapshot.pools) {
    if (&pool != &shown && was_used(pool)) others.push_back(&pool);
  }
  std::stable_partition(others.begin(), others.end(), [&](const PoolSnapshot* pool) {
    return trouble_of(process, *pool) != Trouble::none;
  });
  const std::size_t listed = others.size() > kMostOtherPools ? kMostOtherPools - 1 : others.size();
  std::string text;
  for (std::size_t i = 0; i < listed; ++i) text += pool_in_a_line(process, *others[i]);
  if (listed != others.size()) text += formatted("and {} more pools\n", others.size() - listed);
  return text;
}

std::string every_pool_text(const Snapshot& snapshot, const TextForm& form) {
  std::string text;
  for (const PoolSnapshot& pool : snapshot.pools) {
    if (!was_used(pool)) continue;
    const std::string holders = holders_text(snapshot, pool, kMostHolders, form.columns);
    text += '\n' + pool_title(pool, form) + parts_text(snapshot, pool) +
            (holders.empty() ? "" : "\n") + holders + details_text(snapshot, pool);
  }
  return text;
}

}  // namespace

StyledLines process_lead(const Process& process, const TextForm& form) {
  const Snapshot& snapshot = process.snapshot;
  StyledLines lines;
  lines.emplace_back(who(snapshot, form), Style::strong);
  append_text(lines, wrapped(when(process), form.columns), kAnyWidth, Style::faint);

  // The error repeats the diagnosis after its first line.
  std::vector<std::string_view> error = lines_of(snapshot.error);
  if (!form.all && error.size() > 1) error.resize(1);
  const PoolSnapshot* const first = main_pool(process);
  if (!error.empty() && (form.all || first == nullptr || !first->last_failure)) {
    lines.emplace_back();
    lines.emplace_back("the error was");
    for (const std::string_view line : error) {
      append_text(lines, wrapped("  " + printable(line), form.columns), kAnyWidth);
    }
  }
  for (const PoolSnapshot& pool : snapshot.pools) {
    if (!form.all && &pool != first) continue;
    const StyledLines found =
        diagnosis_lines(process, pool, {form.columns, form.all ? SIZE_MAX : 2, form.all});
    if (!found.empty()) lines.emplace_back();
    lines.insert(lines.end(), found.begin(), found.end());
  }
  return lines;
}

std::string pools_text(const Process& process, const TextForm& form, std::size_t rows) {
  const PoolSnapshot* const pool = main_pool(process);
  if (pool == nullptr) return "\nno pool is in use\n";
  if (form.all) return every_pool_text(process.snapshot, form);
  const std::string parts = '\n' + pool_title(*pool, form) + parts_text(process.snapshot, *pool);
  const std::string others = other_pools_text(process, *pool);
  // The table of holders has a heading too.
  const std::size_t room = left_of(rows, count_lines(parts) + count_lines(others) + 1);
  const std::string gap = room >= kFewestHolders + 2 ? "\n" : "";
  const std::string holders =
      holders_text(process.snapshot, *pool,
                   std::clamp(room - 2 * gap.size(), kFewestHolders, kMostHolders), form.columns);
  return parts + (holders.empty() ? "" : gap) + holders + gap + others;
}

std::string process_text(const Process& process, const TextForm& form) {
  const StyledLines lead = process_lead(process, form);
  std::string text =
      plain_text(lead) + pools_text(process, form, left_of(kScreenRows, lead.size() + 1));
  if (form.all || main_pool(process) == nullptr) return text;
  return text + "--all adds call stacks, sizes, streams and timings, for every pool\n";
}

}  // namespace warmpool::command
