#include "base/printable.hpp"
#include "base/text.hpp"
#include "command/results.hpp"
#include "term/table.hpp"

namespace warmpool::command {
namespace {

void add_peaks(Table& table, const ReplayReport& report) {
  const PeakBytes& device = report.peaks_of(MemoryKind::device);
  std::string reserved = to_text(device.reserved);
  if (device.live != 0) {
    const double ratio = static_cast<double>(device.reserved) / static_cast<double>(device.live);
    reserved += formatted(" ({:.3f} times peak live)", ratio);
  }
  table.add({"peak live", to_text(device.live)});
  table.add({"peak reserved", reserved});
  for (const MemoryKind kind : kMemoryKinds) {
    const PeakBytes& peaks = report.peaks_of(kind);
    if (kind == MemoryKind::device || peaks.reserved == 0) continue;
    table.add({formatted("peak {}", name_of(kind)),
               formatted("{} live, {} reserved", to_text(peaks.live), to_text(peaks.reserved))});
  }
}

std::string passes_text(const ReplayReport& report) {
  Table table("rrrrr");
  table.add({"pass", "operations", "driver allocations", "host ms", "ns/operation"});
  for (int number = 0; const Pass& pass : report.passes) {
    table.add({std::to_string(++number), std::to_string(pass.operations),
               std::to_string(pass.driver_allocations), formatted("{:.2f}", pass.seconds * 1e3),
               formatted("{:.0f}", pass.seconds * 1e9 / static_cast<double>(pass.operations))});
  }
  std::string text = table.text("");
  if (report.corrupt_blocks) text += "These times include the calls that verify the blocks.\n";
  if (report.simulated) text += "These times are the simulated driver's, not a GPU's.\n";
  return text;
}

}  // namespace

std::string word_for(Backing backing) {
  Settings settings;
  settings.backing = backing;
  return settings.get("backing");
}

std::string word_for(Check::Result result) {
  if (result == Check::Result::passed) return "passed";
  return result == Check::Result::failed ? "failed" : "skipped";
}

std::string as_text(const ReplayReport& report) {
  Table table("ll");
  table.add({"trace", printable(report.trace)});
  table.add({formatted("device {}", report.device.ordinal),
             report.device.name + (report.simulated ? " (simulated driver)" : "")});
  table.add({"backing", word_for(report.backing)});
  table.add({"calls from", formatted("{}, on {}", count_of(report.threads, "thread"),
                                     count_of(report.streams, "stream"))});
  if (report.limit_bytes) table.add({"limit", to_text(*report.limit_bytes)});
  if (report.outside_bytes != 0) table.add({"outside the pool", to_text(report.outside_bytes)});
  add_peaks(table, report);
  std::string failures = std::to_string(report.failed_allocations);
  if (report.recorded_failures != 0)
    failures += formatted(" (the recorded run had {})", report.recorded_failures);
  table.add({"failed allocations", failures});
  if (report.corrupt_blocks) table.add({"corrupt blocks", std::to_string(*report.corrupt_blocks)});
  return formatted("{}\n{}", table.text(""), passes_text(report));
}

std::string as_text(const DoctorReport& report) {
  Table table("ll");
  table.add({"driver", formatted("CUDA {}.{}{}", report.driver_version / 1000,
                                 report.driver_version % 1000 / 10,
                                 report.simulated ? " (simulated driver; no GPU is used)" : "")});
  for (const DeviceFacts& device : report.devices) {
    const std::string mapping = device.granularity
                                    ? "virtual memory in units of " + to_text(*device.granularity)
                                    : "no virtual memory";
    table.add({formatted("device {}", device.ordinal),
               formatted("{}, {}, {}", device.name, to_text(device.total_bytes), mapping)});
  }
  table.add({"backing in use",
             formatted("{}, because {}", word_for(report.backing), report.backing_reason)});

  table.add({});
  table.add({"settings"});
  for (const SettingInfo& setting : list_settings()) {
    const std::string value = report.settings.get(setting.name);
    table.add({"  " + setting.name, value.empty() ? "(unset)" : printable(value)});
  }

  table.add({});
  table.add({formatted("self-test on device {}", report.tested_device)});
  for (const Check& check : report.checks) {
    table.add({"  " + check.name,
               word_for(check.result) + (check.detail.empty() ? "" : ": " + check.detail)});
  }
  return table.text("");
}

}  // namespace warmpool::command
