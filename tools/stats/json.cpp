#include <nlohmann/json.hpp>

#include "inspect/snapshot/json.hpp"
#include "inspect/snapshot/situation.hpp"
#include "stats/figures.hpp"
#include "stats/gpus.hpp"
#include "stats/views.hpp"

namespace warmpool::command {
namespace {

using Json = nlohmann::ordered_json;

// The result is a snapshot with some more keys, so that it can be saved and read again.
Json json_of(const Process& process) {
  const Snapshot& snapshot = process.snapshot;
  Snapshot tables = snapshot;
  for (PoolSnapshot& pool : tables.pools) {
    pool.blocks.clear();
    pool.reserved.clear();
  }
  Json json = Json::parse(to_json(tables));
  for (std::size_t i = 0; i < snapshot.pools.size(); ++i) {
    const PoolSnapshot& pool = snapshot.pools[i];
    const MemoryUse use = use_of(snapshot, pool);
    Json& keys = json["pools"][i];
    keys.erase("blocks");
    keys.erase("reserved");
    keys["other_pools_bytes"] = use.pools_bytes - pool.stats.reserved_bytes;
    keys["free_bytes"] = use.free_bytes ? Json(*use.free_bytes) : Json();
    keys["outside_bytes"] = use.outside_bytes ? Json(*use.outside_bytes) : Json();
    keys["cause"] = diagnosis::word_for(diagnose(snapshot, pool).cause);
  }
  json["file"] = process.file;
  json["running"] = process.running;
  json["advice"] = advice_for(snapshot);
  return json;
}

Json json_of(const PhysicalGpu& gpu) {
  return {{"uuid", gpu.uuid},
          {"bus_id", gpu.bus_id},
          {"name", gpu.name},
          {"total_bytes", gpu.total_bytes != 0 ? Json(gpu.total_bytes) : Json()},
          {"free_bytes", gpu.free_bytes ? Json(*gpu.free_bytes) : Json()},
          {"live_bytes", gpu.live_bytes},
          {"reserved_bytes", gpu.reserved_bytes}};
}

// The text is ASCII, since some control characters beyond ASCII can drive a terminal too.
std::string text_of(const Json& json) {
  return json.dump(2, ' ', true, Json::error_handler_t::replace) + '\n';
}

}  // namespace

std::string process_json(const Process& process) { return text_of(json_of(process)); }

std::string list_json(const Survey& survey) {
  Json json{
      {"gpus", Json::array()}, {"processes", Json::array()}, {"unreadable", survey.unreadable}};
  for (const PhysicalGpu& gpu : gpus_in(survey)) {
    if (!gpu.uuid.empty()) json["gpus"].push_back(json_of(gpu));
  }
  for (const Process& process : survey.processes) json["processes"].push_back(json_of(process));
  return text_of(json);
}

}  // namespace warmpool::command
