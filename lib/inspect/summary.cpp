#include "inspect/summary.hpp"

#include <algorithm>
#include <array>
#include <atomic>

#include "base/guarded.hpp"
#include "base/log.hpp"
#include "base/process/at_exit.hpp"
#include "base/process/command_line.hpp"
#include "base/process/family.hpp"
#include "base/report_text.hpp"
#include "base/stopwatch.hpp"
#include "inspect/inspector.hpp"

namespace warmpool::inspect::summary {
namespace {

using report_text::time_text;

// Of one kind of memory. Pools may not have had their peaks together, so the highest stands.
struct Use {
  bool opened = false;
  std::uint64_t allocations = 0;
  std::uint64_t misses = 0;
  std::uint64_t failures = 0;
  std::uint64_t driver_allocations = 0;
  std::chrono::nanoseconds in_misses{};
  Bytes peak_live = 0;
  Bytes peak_reserved = 0;
};
using Uses = std::array<Use, kMemoryKinds.size()>;

struct Run {
  const std::string command = process::quoted_command_line();
  const Stopwatch age{};
  Guarded<Uses> of_destroyed;  // It comes before the pools' locks.
};

constinit std::atomic<bool> cancelled = false;  // It guards no data.

// Never destroyed, since it is read after the static destructors.
Run& this_run() {
  static Run* const instance = [] {
    family::join_if_inherited();
    family::note_output();
    return new Run;
  }();
  return *instance;
}

void add(Uses& uses, Inspector& pool) {
  if (!pool.settings.summary) return;
  const auto add_arena = [&](Arenas& arenas) {
    Arena* arena = arenas.latest();
    if (arena == nullptr) return;
    const Stats stats = arena->stats();
    const DriverTimes::Count& growths = arena->footprint().times.growths();
    Use& use = uses.at(static_cast<std::size_t>(arena->kind().kind));
    use.opened = true;
    use.allocations += stats.allocations;
    use.misses += growths.calls;
    use.failures += stats.failed_allocations;
    use.driver_allocations += stats.driver_allocations;
    use.in_misses += std::chrono::nanoseconds(growths.nanoseconds.load());
    use.peak_live = std::max<Bytes>(use.peak_live, stats.peak_live_bytes);
    use.peak_reserved = std::max<Bytes>(use.peak_reserved, stats.peak_reserved_bytes);
  };
  for (detail::KindPool& kind : pool.pools) kind.visit_arenas(add_arena);
}

std::string verdict(const Uses& uses) {
  Use all;
  for (const Use& use : uses) {
    all.misses += use.misses;
    all.failures += use.failures;
    all.in_misses += use.in_misses;
  }
  const Run& run = this_run();
  if (all.failures != 0) {
    return formatted("{} ran out of memory; to see what held it, try: {} {}",
                     count_of(all.failures, "allocation"),
                     "WARMPOOL_STACKS=on WARMPOOL_SNAPSHOT_ON_OOM=oom.json", run.command);
  }
  // A warm-up from a profile is itself made in the first allocation.
  if (all.misses <= 1) return "nothing to gain, since at most one allocation missed";
  if (!report_text::matters(all.in_misses, run.age.elapsed())) {
    return formatted("nothing to gain, since the misses took under {}% of the time",
                     report_text::kLeastPercent);
  }
  return formatted("a warm-up would move the {} of the misses to the start; try twice: {} {}",
                   time_text(all.in_misses),
                   "WARMPOOL_WARM_UP=warmpool.profile WARMPOOL_SAVE_PROFILE=warmpool.profile",
                   run.command);
}

void write_at_exit() {
  if (cancelled) return;
  Uses uses = *this_run().of_destroyed.lock();
  Inspector::visit_all([&](Inspector& pool) { add(uses, pool); });
  constexpr const char* kRow = "  {:<27}{:>11}{:>16}{:>20}\n";
  std::string table = formatted(kRow, "", "hits", "misses", "in the driver");
  std::string pools;
  for (const MemoryKind kind : kMemoryKinds) {
    const Use& use = uses.at(static_cast<std::size_t>(kind));
    if (!use.opened) continue;
    table += formatted(kRow, formatted("{} memory", name_of(kind)),
                       left_of(use.allocations, use.misses), use.misses, time_text(use.in_misses));
    pools += report_text::pool_line(name_of(kind), use.driver_allocations, use.peak_live,
                                    use.peak_reserved);
  }
  if (pools.empty()) return;
  log::write_report(report_text::heading("summary of", driver::loaded()->simulated) + table +
                    pools +
                    formatted("  the process ran for {} after its first use of a pool\n",
                              time_text(this_run().age.elapsed())) +
                    "  verdict: " + verdict(uses) + "\n");
}

}  // namespace

void expect() { at_exit::add(&this_run(), write_at_exit); }

void keep_figures_of(Inspector& pool) noexcept {
  if (pool.settings.summary) add(*this_run().of_destroyed.lock(), pool);
}

void cancel() noexcept { cancelled = true; }

}  // namespace warmpool::inspect::summary
