#include <algorithm>
#include <span>

#include "base/text.hpp"
#include "report/page.hpp"

namespace warmpool::report {
namespace {

constexpr std::size_t kMostGrowersPrinted = 3;

std::string diagnosis_lines(const Report& report, const PoolReport& pool) {
  const diagnosis::Diagnosis& found = pool.diagnosis;
  if (found.cause == diagnosis::Cause::none) return report.error.empty() ? "" : report.error + "\n";
  // A pool that is still filling up has outlived its failures.
  if (pool.failures == 0 || pool.seconds_until_full) return "Warning: " + to_lines(found) + "\n\n";
  // The error's other lines are the diagnosis again, but without source lines.
  const std::string error = report.error.substr(0, report.error.find('\n'));
  return "Out of memory: " + to_lines(found) +
         (error.empty() ? "" : "\n  the error was: " + error) + "\n\n";
}

std::string figure_lines(const Report& report, const PoolReport& pool) {
  std::string text = pool.name + ": at most " + to_text(pool.peak_live) +
                     (report.snapshot_reason.empty() ? " live and " : " seen live and ") +
                     to_text(pool.peak_reserved) + " reserved" +
                     (report.modelled ? " (modelled)" : "");
  if (pool.failures != 0) text += "; " + count_of(pool.failures, "allocation") + " failed";
  text += report.cut_off ? "; the trace is cut off\n" : "\n";
  if (!pool.uuid.empty()) text += "  " + pool.uuid + ", bus " + pool.bus_id + "\n";
  return text;
}

std::string holder_lines(const PoolReport& pool) {
  std::string text;
  const std::size_t moment = pool.failed.empty() ? kAtPeak : kAtFailure;
  const auto bytes_then = [&](const Share& share) { return share.held.bytes[moment]; };
  const auto largest = std::ranges::max_element(pool.holdings.by_holder, {}, bytes_then);
  if (largest != pool.holdings.by_holder.end() && largest->holder != kNone &&
      bytes_then(*largest) != 0) {
    text += "  Largest holder: " + pool.holders[static_cast<std::size_t>(largest->holder)] + ", " +
            to_text(bytes_then(*largest)) + "\n";
  }
  for (std::size_t row = 0; row < std::min(pool.growing.size(), kMostGrowersPrinted); ++row) {
    const Grower& grower = pool.growing[row];
    text += "  Growing: " + grower.name + ", by " +
            (grower.rate.empty() ? to_text(grower.growth.bytes) : grower.rate) + "\n";
  }
  return text;
}

}  // namespace

std::string to_summary(const Report& report) {
  if (report.pools.empty()) {
    return (report.error.empty() ? "" : report.error + "\n") + "No pool was used.\n";
  }
  const PoolReport& pool = report.pools.front();
  std::string text =
      diagnosis_lines(report, pool) + figure_lines(report, pool) + holder_lines(pool);
  for (const Advice& advice : pool.advice) {
    text += "  " + advice.topic + ": " + advice.answer +
            (advice.basis == Basis::estimated ? " (estimated)" : "");
    // After a failure a bare answer does not speak for itself.
    if (pool.failures != 0 && (advice.line.empty() || &advice == &pool.advice.front())) {
      text += "\n    " + advice.reason;
    }
    text += (advice.line.empty() ? "" : "\n    " + advice.line) + "\n";
  }
  for (const PoolReport& other : std::span(report.pools).subspan(1)) {
    text += figure_lines(report, other);
    if (!other.diagnosis.headline.empty()) text += "  " + other.diagnosis.headline + "\n";
  }
  return text;
}

}  // namespace warmpool::report
