// What the reports at exit share: the preload's, and a linked pool's.
#pragma once

#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <cmath>
#include <string>

#include "base/printable.hpp"
#include "base/text.hpp"

namespace warmpool::report_text {

// "12.50 ms", "3.20 s"
inline std::string time_text(std::chrono::nanoseconds time) {
  const double seconds = std::chrono::duration<double>(time).count();
  return std::abs(seconds) < 1 ? formatted("{:.2f} ms", seconds * 1000)
                               : formatted("{:.2f} s", seconds);
}

inline std::string this_process() {
  return formatted("{} (process {})", printable(program_invocation_short_name), getpid());
}

inline std::string heading(const char* what, bool simulated) {
  return formatted("warmpool: {} {}{}\n", what, this_process(),
                   simulated ? ", on the simulated driver" : "");
}

inline std::string pool_line(std::string_view kind, std::size_t driver_allocations, Bytes peak_live,
                             Bytes peak_reserved) {
  return formatted("  {} pool: {} from the driver; at most {} live and {} reserved\n", kind,
                   count_of(driver_allocations, "allocation"), to_text(peak_live),
                   to_text(peak_reserved));
}

// A smaller share of a run is lost in the difference between two runs, so no verdict rests on it.
inline constexpr int kLeastPercent = 2;

inline bool matters(std::chrono::nanoseconds time, std::chrono::nanoseconds run) {
  return time >= run / 100 * kLeastPercent;
}

}  // namespace warmpool::report_text
