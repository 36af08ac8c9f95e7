#include "base/text.hpp"
#include "report/page.hpp"

namespace warmpool::report {

std::string to_summary(const Report& report) {
  std::string text = report.error.empty() ? "" : report.error + "\n";
  if (report.pools.empty()) return text + "No pool was used.\n";
  const PoolReport& pool = report.pools.front();
  text += pool.name + ": at most " + to_text(pool.peak_live) +
          (report.snapshot_reason.empty() ? " live and " : " seen live and ") +
          to_text(pool.peak_reserved) + " reserved" + (report.modelled ? " (modelled)" : "");
  if (pool.failures != 0) text += "; " + count_of(pool.failures, "allocation") + " failed";
  text += report.cut_off ? "; the trace is cut off\n" : "\n";

  const Holdings& holdings = pool.failed.empty() ? pool.at_peak : pool.at_failure;
  if (!holdings.largest.empty() && holdings.largest.front().holder != kNone) {
    const HolderShare& largest = holdings.largest.front();
    text += "  Largest holder: " + pool.holders[static_cast<std::size_t>(largest.holder)] + ", " +
            to_text(largest.bytes) + "\n";
  }
  for (const Advice& advice : pool.advice) {
    text += "  " + advice.topic + ": " + advice.answer +
            (advice.basis == Basis::estimated ? " (estimated)" : "");
    // After a failure an answer such as "None is enough" does not speak for itself.
    if (pool.failures != 0 && (advice.line.empty() || &advice == &pool.advice.front())) {
      text += "\n    " + advice.reason;
    }
    text += (advice.line.empty() ? "" : "\n    " + advice.line) + "\n";
  }
  return text;
}

}  // namespace warmpool::report
