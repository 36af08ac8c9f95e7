#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "command/results.hpp"

namespace warmpool::command {
namespace {

using Json = nlohmann::ordered_json;

// A file's name may be any bytes, but JSON must be Unicode.
std::string dump(const Json& json) {
  return json.dump(2, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace) + "\n";
}

}  // namespace

std::string as_json(const ReplayReport& report) {
  Json json = {{"trace", report.trace},           {"simulated", report.simulated},
               {"device", report.device.ordinal}, {"backing", word_for(report.backing)},
               {"threads", report.threads},       {"streams", report.streams}};
  for (const MemoryKind kind : kMemoryKinds) {
    const std::string stem =
        kind == MemoryKind::device ? "peak" : formatted("peak_{}", name_of(kind));
    json[stem + "_live_bytes"] = report.peaks_of(kind).live;
    json[stem + "_reserved_bytes"] = report.peaks_of(kind).reserved;
  }
  json["failed_allocations"] = report.failed_allocations;
  json["cause"] = word_for(report.cause);
  json["recorded_failed_allocations"] = report.recorded_failures;
  json["recorded_cause"] = word_for(report.recorded_cause);
  json["limit_bytes"] = report.limit_bytes ? Json(*report.limit_bytes) : Json();
  json["outside_bytes"] = report.outside_bytes;
  if (report.corrupt_blocks) json["corrupt_blocks"] = *report.corrupt_blocks;
  for (const Pass& pass : report.passes) {
    json["passes"].push_back({{"operations", pass.operations},
                              {"driver_allocations", pass.driver_allocations},
                              {"seconds", pass.seconds}});
  }
  return dump(json);
}

std::string as_json(const DoctorReport& report) {
  Json json = {{"ok", report.ok()},
               {"simulated", report.simulated},
               {"driver_version", report.driver_version},
               {"device", report.tested_device},
               {"backing", word_for(report.backing)},
               {"backing_reason", report.backing_reason}};
  for (const DeviceFacts& device : report.devices) {
    json["devices"].push_back(
        {{"name", device.name},
         {"total_bytes", device.total_bytes},
         {"virtual_memory", device.granularity.has_value()},
         {"granularity_bytes", device.granularity ? Json(*device.granularity) : Json()}});
  }
  for (const SettingInfo& setting : list_settings()) {
    json["settings"][setting.name] = report.settings.get(setting.name);
  }
  for (const Check& check : report.checks) {
    json["checks"].push_back(
        {{"name", check.name}, {"result", word_for(check.result)}, {"detail", check.detail}});
  }
  return dump(json);
}

}  // namespace warmpool::command
