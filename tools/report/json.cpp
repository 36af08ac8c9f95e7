// The output of --json. Scripts read it, so a field is only ever added.
#include "report/json.hpp"

#include <array>

#include "report/page.hpp"

namespace warmpool::report {
namespace {

Json text_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

template <class Rows, class Convert>
Json list_of(const Rows& rows, Convert convert) {
  Json list = Json::array();
  for (const auto& row : rows) list.push_back(convert(row));
  return list;
}

class PoolWriter {
 public:
  PoolWriter(const Report& report, const PoolReport& pool) : report_(report), pool_(pool) {}

  [[nodiscard]] Json whole() const {
    const auto share = [&](const Share& row) { return share_of(row); };
    return {{"name", pool_.name},
            {"kind", name_of(pool_.kind)},
            {"device", pool_.device},
            {"device_uuid", text_or_null(pool_.uuid)},
            {"device_bus_id", text_or_null(pool_.bus_id)},
            {"total_bytes", pool_.total_bytes != 0 ? Json(pool_.total_bytes) : Json()},
            {"limit_bytes", or_null(pool_.limit)},
            {"outside_bytes", or_null(pool_.outside)},
            {"peak_live_bytes", pool_.peak_live},
            {"peak_reserved_bytes", pool_.peak_reserved},
            {"allocations", pool_.allocations},
            {"failed_allocations", pool_.failures},
            {"diagnosis", json_of(pool_.diagnosis)},
            {"growing", list_of(pool_.growing, [&](const Grower& row) { return grower(row); })},
            {"seconds_until_full", or_null(pool_.seconds_until_full)},
            {"holders", list_of(pool_.holdings.by_holder, share)},
            {"call_sites", list_of(pool_.holdings.by_stack, share)},
            {"failures", list_of(pool_.failed, [&](const Failures& row) { return failures(row); })},
            {"advice", list_of(pool_.advice, advice)}};
  }

 private:
  [[nodiscard]] Json holder(std::int32_t index) const {
    return index == kNone ? Json() : Json(pool_.holders[static_cast<std::size_t>(index)]);
  }

  // The frames from the user's own outwards.
  [[nodiscard]] Json stack(std::int32_t index) const {
    Json frames = Json::array();
    if (index == kNone) return frames;
    const CallStack& listed = pool_.stacks[static_cast<std::size_t>(index)];
    for (std::size_t at = listed.own; at < listed.frames.size(); ++at) {
      const StackFrame& frame = pool_.frames[listed.frames[at]];
      frames.push_back({{"function", frame.function}, {"place", frame.place}});
    }
    return frames;
  }

  [[nodiscard]] Json seconds(std::uint64_t nanoseconds) const {
    const bool has_times = report_.has_times || !report_.snapshot_reason.empty();
    return has_times ? Json(static_cast<double>(nanoseconds) / 1e9) : Json();
  }

  [[nodiscard]] Json share_of(const Share& share) const {
    Json json = {{"holder", holder(share.holder)}};
    const auto add = [&](const char* name, std::size_t moment) {
      json[name] = {{"live_bytes", share.held.bytes[moment]},
                    {"live_blocks", share.held.blocks[moment]}};
    };
    add(report_.snapshot_reason.empty() ? "at_peak" : "now", kAtPeak);
    if (!pool_.failed.empty()) add("at_last_failure", kAtFailure);
    if (report_.snapshot_reason.empty()) add("at_end", kAtEnd);
    if (share.stack != kNone) json["stack"] = stack(share.stack);
    return json;
  }

  [[nodiscard]] Json grower(const Grower& row) const {
    return {{"holder", row.name},
            {"live_bytes", row.live},
            {"grown_bytes", row.growth.bytes},
            {"seconds", seconds(row.growth.nanoseconds)},
            {"bytes_per_second", row.rate.empty() ? Json() : Json(row.growth.bytes_per_second())},
            {"stack", stack(row.stack)}};
  }

  [[nodiscard]] Json failures(const Failures& row) const {
    return {{"holder", holder(row.first.holder)},     {"count", row.count},
            {"least_bytes", row.least_bytes},         {"most_bytes", row.most_bytes},
            {"first_seconds", seconds(row.first.at)}, {"last_seconds", seconds(row.last_at)},
            {"live_bytes_at_first", row.first.live},  {"stack", stack(row.first.stack)}};
  }

  static Json advice(const Advice& row) {
    return {{"topic", row.topic},           {"answer", row.answer},
            {"reason", row.reason},         {"line", text_or_null(row.line)},
            {"basis", word_for(row.basis)}, {"check", text_or_null(row.check)}};
  }

  const Report& report_;
  const PoolReport& pool_;
};

}  // namespace

const char* word_for(Basis basis) {
  constexpr std::array kNames = {"none", "replayed", "estimated", "recorded", "snapshot"};
  return kNames.at(static_cast<std::size_t>(basis));
}

Json json_of(const diagnosis::Diagnosis& found) {
  return {{"cause", std::string(diagnosis::word_for(found.cause))},
          {"headline", found.headline},
          {"facts", found.facts},
          {"remedies", list_of(found.remedies, [](const diagnosis::Remedy& remedy) {
             return Json{{"text", remedy.text}, {"line", text_or_null(remedy.line)}};
           })}};
}

std::string to_json_text(const Report& report) {
  const bool is_trace = report.snapshot_reason.empty();
  const Json json = {
      {"file", report.file},
      {"source", is_trace ? "trace" : "snapshot"},
      {"command", text_or_null(report.command)},
      {"error", text_or_null(report.error)},
      {"notes", report.notes},
      {"events", is_trace ? Json(report.events) : Json()},
      {"modelled", report.modelled},
      {"cut_off", report.cut_off},
      {"simulated", report.simulated},
      {"pools", list_of(report.pools,
                        [&](const PoolReport& pool) { return PoolWriter(report, pool).whole(); })},
      {"pools_left_out", report.pools_left_out}};
  return json.dump(2) + "\n";
}

}  // namespace warmpool::report
