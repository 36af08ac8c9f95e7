#include "preload/report/report.hpp"

#include <array>

#include "base/report_text.hpp"
#include "base/text.hpp"
#include "preload/hook/real_driver.hpp"
#include "preload/mode.hpp"
#include "preload/report/counts.hpp"
#include "preload/report/observer.hpp"
#include "preload/report/served_calls.hpp"
#include "preload/report/start_up.hpp"
#include "preload/report/verdict.hpp"
#include "preload/service/service.hpp"

namespace warmpool::preload {
namespace {

using report_text::time_text;

// In the order of Kind, without `retry`.
constexpr std::array<const char*, kKinds - 1> kNames = {"device allocations",
                                                        "pitched allocations",
                                                        "pinned allocations",
                                                        "device frees",
                                                        "stream-ordered frees",
                                                        "pinned frees",
                                                        "managed allocations",
                                                        "arrays",
                                                        "virtual memory handles",
                                                        "stream-ordered allocations",
                                                        "copies",
                                                        "pageable copies"};

template <typename Row>
std::string table(const char* left, const char* right, Row row) {
  constexpr const char* kRow = "  {:<27}{:>11}{:>16}\n";
  std::string text = formatted(kRow, "", left, right);
  for (std::size_t index = 0; index < kNames.size(); ++index) {
    const Count& count = counts::of(static_cast<Kind>(index));
    if (count.served + count.passed == 0) continue;
    const auto [first, second] = row(count);
    text += formatted(kRow, kNames.at(index), first, second);
  }
  return text;
}

// `hits` is the heading of that column.
std::string cache_table(const char* hits, const CacheUses& uses) {
  constexpr const char* kRow = "  {:<23}{:>15}{:>16}{:>20}\n";
  std::string rows;
  for (const MemoryKind kind : kMemoryKinds) {
    const CacheUse& use = uses.at(static_cast<std::size_t>(kind));
    if (use.hits + use.misses == 0) continue;
    rows += formatted(kRow, formatted("{} memory", name_of(kind)), use.hits, use.misses,
                      time_text(use.saved));
  }
  return rows.empty() ? rows : formatted(kRow, "", hits, "misses", "estimated saving") + rows;
}

std::string pool_line(MemoryKind kind, const std::optional<service::Figures>& figures) {
  if (!figures) return {};
  return report_text::pool_line(name_of(kind), figures->driver_allocations,
                                figures->peak_live_bytes, figures->peak_reserved_bytes);
}

verdict::Findings findings_of(const CacheUses& uses) {
  verdict::Findings findings{counts::since_start(), {}, waits::total()};
  for (const CacheUse& use : uses) findings.saved += use.saved;
  return findings;
}

std::string time_lines(const verdict::Findings& findings) {
  std::string text;
  if (findings.waits.frees != 0) {
    text += formatted("  {} waited {} for kernels\n", count_of(findings.waits.frees, "free"),
                      time_text(findings.waits.time));
  }
  const start_up::Times start = start_up::times();
  text += formatted(
      "  starting CUDA took {} for contexts{}\n", time_text(start.contexts),
      start.init ? ", and " + time_text(*start.init) + " for cuInit" : "; cuInit was not timed");
  return text + formatted("  the process ran for {}; the other times are sums over its threads\n",
                          time_text(findings.run));
}

std::string summary() {
  const CacheUses uses = served_calls::cache_uses();
  const verdict::Findings findings = findings_of(uses);
  std::string text = report_text::heading("summary of", real_driver().simulated) +
                     table("to the pool", "passed through",
                           [](const Count& count) {
                             return std::pair(count.served.load(), count.passed.load());
                           }) +
                     cache_table("hits", uses);
  const service::PoolFigures figures = service::figures();
  text += pool_line(MemoryKind::device, figures.device) +
          pool_line(MemoryKind::pinned, figures.pinned) +
          pool_line(MemoryKind::managed, figures.managed);
  if (const std::uint64_t refusals = served_calls::refusals(); refusals != 0)
    text += formatted("  {} failed at pinned-limit or managed-limit\n",
                      count_of(refusals, "allocation"));
  if (const std::uint64_t retries = counts::of(Kind::retry).passed; retries != 0) {
    text += formatted("  gave back cached memory and called the driver again {}\n",
                      count_of(retries, "time"));
  }
  const Count& ordered = counts::of(Kind::async_allocation);
  const bool has_other_calls = counts::of(Kind::copy).served + ordered.served + ordered.passed != 0;
  return text + time_lines(findings) +
         "  verdict: " + verdict::of_summary(findings, has_other_calls) + "\n";
}

std::string observations() {
  const CacheUses uses = observer::cache_uses();
  const verdict::Findings findings = findings_of(uses);
  std::string text =
      report_text::heading("observed", real_driver().simulated) +
      table("calls", "time",
            [](const Count& count) {
              return std::pair(count.passed.load(), time_text(Clock::duration(count.time)));
            }) +
      cache_table("predicted hits", uses);
  const observer::LargeCopies copies = observer::large_copies();
  if (copies.count != 0) {
    text += formatted("  {} of the pageable copies could be staged: {} in about {}\n", copies.count,
                      to_text(copies.bytes), time_text(copies.time));
  }
  const Clock::duration other_calls =
      copies.time + Clock::duration(counts::of(Kind::async_allocation).time);
  return text + time_lines(findings) +
         "  verdict: " + verdict::of_observation(findings, other_calls) + "\n";
}

}  // namespace

std::string report() { return mode() == Mode::observe ? observations() : summary(); }

std::string report_of_nothing() {
  return "warmpool: nothing was intercepted in " + report_text::this_process() +
         " or its children. Likely causes:\n"
         "  it allocated no CUDA memory\n" +
         (has_found_simulated_driver()
              ? "  it calls the CUDA runtime, which cannot use the simulated driver\n"
              : "") +
         "  its memory all comes from a warmpool that it links" +
         (process_settings().observe ? ", on which only --summary reports\n" : "\n") +
         "  the driver is older than CUDA 12.0 (see nvidia-smi)\n"
         "  the program that uses CUDA is statically linked or setuid, so it ignores LD_PRELOAD\n"
         "  a launcher dropped LD_PRELOAD, or started that program in a container or on another "
         "machine\n"
         "  the library that uses CUDA was loaded with RTLD_DEEPBIND or dlmopen\n";
}

}  // namespace warmpool::preload
