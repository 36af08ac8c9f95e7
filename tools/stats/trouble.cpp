#include "stats/trouble.hpp"

#include <algorithm>
#include <tuple>

#include "base/text.hpp"
#include "inspect/snapshot/situation.hpp"
#include "stats/figures.hpp"
#include "term/table.hpp"

namespace warmpool::command {
namespace {

// A program that has run this long without another failure has recovered.
constexpr double kSecondsToRecover = 60;

std::optional<double> seconds_since_failure(const Process& process, const PoolSnapshot& pool) {
  if (!process.running || !pool.last_failure_unix_milliseconds) return std::nullopt;
  const auto now = static_cast<double>(process.snapshot.unix_milliseconds);
  return std::max(0.0, now - static_cast<double>(*pool.last_failure_unix_milliseconds)) / 1000;
}

Style style_of(Trouble trouble) {
  if (trouble == Trouble::none) return Style::plain;
  return trouble == Trouble::failing ? Style::alarm : Style::warning;
}

std::string what_happened(const Process& process, const PoolSnapshot& pool, Trouble trouble) {
  const std::uint64_t failures = pool.stats.failed_allocations;
  if (failures == 0) {
    return memory_of(pool) + (trouble == Trouble::growing ? " is filling up" : " is nearly full");
  }
  std::string text = formatted("{} ran out of memory {}", memory_of(pool),
                               failures == 1 ? "once" : count_of(failures, "time"));
  std::string last;
  if (pool.last_failure && pool.last_failure->asked_bytes != 0) {
    last = " for " + to_text(pool.last_failure->asked_bytes);
  }
  if (const auto seconds = seconds_since_failure(process, pool)) {
    last += *seconds < 2 ? " just now" : " " + diagnosis::duration_text(*seconds) + " ago";
  }
  if (!last.empty()) text += (failures > 1 ? ", the last" : ",") + last;
  return text;
}

}  // namespace

Trouble trouble_of(const Process& process, const PoolSnapshot& pool) {
  const bool has_failed = pool.stats.failed_allocations != 0;
  if (has_failed && seconds_since_failure(process, pool).value_or(0) < kSecondsToRecover) {
    return Trouble::failing;
  }
  const diagnosis::Cause cause = diagnosis::cause_of(present_situation(process.snapshot, pool));
  if (cause == diagnosis::Cause::leak) return Trouble::growing;
  if (has_failed) return Trouble::has_failed;
  return cause == diagnosis::Cause::none ? Trouble::none : Trouble::nearly_full;
}

const PoolSnapshot* main_pool(const Process& process) {
  const PoolSnapshot* chosen = nullptr;
  std::tuple<Trouble, bool, std::uint64_t> chosen_weight;
  for (const PoolSnapshot& pool : process.snapshot.pools) {
    if (!was_used(pool)) continue;
    const std::tuple weight{trouble_of(process, pool), pool.kind == MemoryKind::device,
                            pool.stats.reserved_bytes};
    if (chosen != nullptr && weight <= chosen_weight) continue;
    chosen = &pool;
    chosen_weight = weight;
  }
  return chosen;
}

StyledText state_of(const Process& process, const PoolSnapshot& pool) {
  const Trouble trouble = trouble_of(process, pool);
  if (trouble == Trouble::none) return {pool.stats.paused_bytes != 0 ? "paused" : "-"};
  if (trouble == Trouble::growing) return {"growing", style_of(trouble)};
  if (trouble == Trouble::nearly_full) return {"nearly full", style_of(trouble)};
  return {formatted("{} failed", pool.stats.failed_allocations), style_of(trouble)};
}

StyledLines diagnosis_lines(const Process& process, const PoolSnapshot& pool,
                            const DiagnosisForm& form) {
  StyledLines lines;
  const Trouble trouble = trouble_of(process, pool);
  if (trouble == Trouble::none) return lines;
  const auto add = [&](const std::string& paragraph, Style style) {
    append_text(lines, wrapped(paragraph, form.columns), kAnyWidth, style);
  };
  const diagnosis::Diagnosis found = diagnose(process.snapshot, pool);
  add(what_happened(process, pool, trouble), style_of(trouble));
  if (!found.headline.empty()) add("why: " + found.headline, Style::strong);
  for (const std::string& fact : found.facts) {
    if (form.with_facts) add("  " + fact, Style::plain);
  }
  for (std::size_t i = 0; i < std::min(found.remedies.size(), form.most_remedies); ++i) {
    add((i == 0 ? "next: " : "or: ") + diagnosis::to_line(found.remedies[i]), Style::plain);
  }
  return lines;
}

}  // namespace warmpool::command
