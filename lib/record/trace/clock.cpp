#include "record/trace/clock.hpp"

#include <stdexcept>
#include <string>

#include "base/files.hpp"

namespace warmpool::recorder {
namespace {

// The kernel keeps time by the processor's counter only if it has found all cores in step.
bool kernel_trusts_the_counter() {
  try {
    const std::string source =
        read_file("/sys/devices/system/clocksource/clocksource0/current_clocksource", kMiB);
#if defined(__x86_64__)
    return source == "tsc\n";
#elif defined(__aarch64__)
    return source == "arch_sys_counter\n";
#else
    return false;
#endif
  } catch (const std::invalid_argument&) {
    return false;
  }
}

}  // namespace

Clock::Clock() : counts_cycles_(kernel_trusts_the_counter()) {}

}  // namespace warmpool::recorder
