#include <iomanip>
#include <sstream>

#include "base/printable.hpp"
#include "base/text.hpp"
#include "command/results.hpp"

namespace warmpool::command {
namespace {

std::ostream& label(std::ostream& out, const std::string& text) {
  return out << std::left << std::setw(23) << text << std::right << ' ';
}

void print_passes(std::ostream& out, const ReplayReport& report) {
  out << "\npass  operations  driver allocations     host ms  ns/operation\n";
  int number = 0;
  for (const Pass& pass : report.passes) {
    out << std::setw(4) << ++number << std::setw(12) << pass.operations << std::setw(20)
        << pass.driver_allocations << std::setprecision(2) << std::setw(12) << pass.seconds * 1e3
        << std::setprecision(0) << std::setw(14)
        << pass.seconds * 1e9 / static_cast<double>(pass.operations) << '\n';
  }
  if (report.corrupt_blocks) out << "These times include the calls that verify the blocks.\n";
  if (report.simulated) out << "These times are the simulated driver's, not a GPU's.\n";
}

}  // namespace

std::string name_of(Backing backing) {
  Settings settings;
  settings.backing = backing;
  return settings.get("backing");
}

std::string name_of(Check::Result result) {
  if (result == Check::Result::passed) return "passed";
  return result == Check::Result::failed ? "failed" : "skipped";
}

std::string cuda_version(int driver_version) {
  return std::to_string(driver_version / 1000) + "." + std::to_string(driver_version % 1000 / 10);
}

std::string as_text(const ReplayReport& report) {
  std::ostringstream out;
  out << std::fixed;
  label(out, "trace") << printable(report.trace) << '\n';
  label(out, "device " + std::to_string(report.device.ordinal))
      << report.device.name << (report.simulated ? " (simulated driver)\n" : "\n");
  label(out, "backing") << name_of(report.backing) << '\n';
  label(out, "calls from") << count_of(report.threads, "thread") << ", on "
                           << count_of(report.streams, "stream") << '\n';
  label(out, "peak live") << to_text(report.peak_live_bytes) << '\n';
  label(out, "peak reserved") << to_text(report.peak_reserved_bytes);
  if (report.peak_live_bytes != 0) {
    const double ratio = static_cast<double>(report.peak_reserved_bytes) /
                         static_cast<double>(report.peak_live_bytes);
    out << " (" << std::setprecision(3) << ratio << " times peak live)";
  }
  if (report.peak_pinned_reserved_bytes != 0) {
    label(out << '\n', "peak pinned") << to_text(report.peak_pinned_live_bytes) << " live, "
                                      << to_text(report.peak_pinned_reserved_bytes) << " reserved";
  }
  label(out << '\n', "failed allocations") << report.failed_allocations << '\n';
  if (report.corrupt_blocks) label(out, "corrupt blocks") << *report.corrupt_blocks << '\n';
  print_passes(out, report);
  return out.str();
}

std::string as_text(const DoctorReport& report) {
  std::ostringstream out;
  label(out, "driver") << "CUDA " << cuda_version(report.driver_version)
                       << (report.simulated ? " (simulated driver; no GPU is used)\n" : "\n");
  for (const DeviceFacts& device : report.devices) {
    label(out, "device " + std::to_string(device.ordinal))
        << device.name << ", " << to_text(device.total_bytes) << ", "
        << (device.granularity ? "virtual memory in units of " + to_text(*device.granularity)
                               : "no virtual memory")
        << '\n';
  }
  label(out, "backing in use") << name_of(report.backing) << ", because " << report.backing_reason
                               << '\n';

  out << "\nsettings\n";
  for (const SettingInfo& setting : list_settings()) {
    const std::string value = report.settings.get(setting.name);
    label(out, "  " + setting.name) << (value.empty() ? "(unset)" : printable(value)) << '\n';
  }

  out << "\nself-test on device " << report.tested_device << '\n';
  for (const Check& check : report.checks) {
    label(out, "  " + check.name) << name_of(check.result)
                                  << (check.detail.empty() ? "" : ": " + check.detail) << '\n';
  }
  return out.str();
}

}  // namespace warmpool::command
