#include "preload/report/report.hpp"

#include <unistd.h>

#include <array>
#include <cerrno>

#include "base/printable.hpp"
#include "base/text.hpp"
#include "preload/hook/real_driver.hpp"
#include "preload/mode.hpp"
#include "preload/report/counts.hpp"
#include "preload/report/savings.hpp"
#include "preload/service/service.hpp"

namespace warmpool::preload {
namespace {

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

std::string time_text(Clock::duration time) {
  const double seconds = std::chrono::duration<double>(time).count();
  return seconds < 1 ? formatted("{:.2f} ms", seconds * 1000) : formatted("{:.2f} s", seconds);
}

std::string this_process() {
  return formatted("{} (process {})", printable(program_invocation_short_name), getpid());
}

std::string heading(const char* what) {
  return formatted("warmpool: {} {}{}\n", what, this_process(),
                   real_driver().simulated ? ", on the simulated driver" : "");
}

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

std::string pool_line(const char* name, const std::optional<service::Figures>& figures) {
  if (!figures) return {};
  return formatted("  {} pool: {} from the driver; at most {} live and {} reserved\n", name,
                   count_of(figures->driver_allocations, "allocation"),
                   to_text(figures->peak_live_bytes), to_text(figures->peak_reserved_bytes));
}

std::string summary() {
  std::string text =
      heading("summary of") + table("served", "passed through", [](const Count& count) {
        return std::pair(count.served.load(), count.passed.load());
      });
  const service::PoolFigures figures = service::figures();
  text += pool_line("device", figures.device) + pool_line("pinned", figures.pinned);
  if (const std::uint64_t retries = counts::of(Kind::retry).passed; retries != 0) {
    text += formatted("  gave back cached memory and called the driver again {}\n",
                      count_of(retries, "time"));
  }
  return text;
}

std::string observations() {
  std::string text =
      heading("observed") + table("calls", "time", [](const Count& count) {
        return std::pair(count.passed.load(), time_text(Clock::duration(count.time)));
      });
  const savings::Estimate estimate = savings::estimate();
  text += formatted(
      "  the process ran for {}; the other times are sums over its threads\n"
      "  pooling could save up to {}: {} of {} could reuse a freed block\n",
      time_text(counts::since_start()), time_text(estimate.saved), estimate.reusable,
      count_of(estimate.allocations, "allocation"));
  if (estimate.waiting != Clock::duration{}) {
    text += formatted(
        "  frees also waited about {} for the device, which only --free deferred can avoid\n",
        time_text(estimate.waiting));
  }
  if (counts::of(Kind::pageable_copy).passed != 0) {
    text +=
        "  --stage-copies may speed up large pageable copies; their time includes waits for "
        "earlier work\n";
  }
  return text;
}

}  // namespace

std::string report() { return mode() == Mode::observe ? observations() : summary(); }

std::string report_of_nothing() {
  return "warmpool: nothing was intercepted in " + this_process() +
         " or its children. Likely causes:\n"
         "  it allocated no CUDA memory\n"
         "  the driver is older than CUDA 12.0 (see nvidia-smi)\n"
         "  the program that uses CUDA is statically linked or setuid, so it ignores LD_PRELOAD\n"
         "  a launcher dropped LD_PRELOAD, or started that program in a container or on another "
         "machine\n"
         "  the library that uses CUDA was loaded with RTLD_DEEPBIND or dlmopen\n";
}

}  // namespace warmpool::preload
