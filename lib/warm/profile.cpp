#include "warm/profile.hpp"

#include <nlohmann/json.hpp>

#include "base/failure.hpp"
#include "base/files.hpp"
#include "base/json_reading.hpp"
#include "base/printable.hpp"
#include "heap/size_class.hpp"
#include "settings/values.hpp"

namespace warmpool {
namespace {

using Json = nlohmann::ordered_json;
using json::member;
using json::Value;

constexpr Bytes kLargestFile = kMiB;
constexpr json::Format kFormat{"warmpool-profile", "a warm-up profile", Profile::kVersion,
                               kLargestFile};
constexpr std::size_t kMostEvents = 65536;
constexpr std::size_t kMostBlocks = std::size_t{1} << 24;

std::uint64_t number(const Value& object, const char* key, std::uint64_t most) {
  return json::whole_number(member(object, key), key, most);
}

// Whoever edits a profile may write "1GiB".
Bytes size_in(const Value& object, const char* key, Bytes most) {
  const Value& value = member(object, key);
  const auto size =
      value.is_string() ? settings::size_with_unit(value.get<std::string>()) : std::nullopt;
  return json::whole_number(size ? Value(*size) : value, key, most);
}

const Value& typed(const Value& object, const char* key, Value::value_t type) {
  return json::of_type(member(object, key), key, type);
}

Needs needs_in(const Value& json) {
  Needs needs{size_in(json, "bytes", kLargestBlock), {}, number(json, "events", kMostEvents)};
  if (!json.contains("blocks")) return needs;
  for (const Value& each : typed(json, "blocks", Value::value_t::array)) {
    const Blocks blocks{size_in(each, "bytes", kLargestBlock), number(each, "count", kMostBlocks)};
    if (blocks.bytes != 0) needs.blocks.push_back(blocks);
  }
  return needs;
}

Json to_json(const Needs& needs) {
  Json json{{"bytes", std::min(needs.bytes, kLargestBlock)},
            {"events", std::min(needs.events, kMostEvents)}};
  for (const Blocks& each : needs.blocks) {
    json["blocks"].push_back({{"bytes", each.bytes}, {"count", std::min(each.count, kMostBlocks)}});
  }
  return json;
}

Profile profile_in(const json::Document& document) {
  const Value& json = document.root;
  Profile profile{typed(json, "device_name", Value::value_t::string).get<std::string>(),
                  size_in(json, "device_bytes", 1024 * kLargestBlock)};
  for (const KindTraits& kind : kKinds) {
    if (kind.internal || (document.version == 1 && kind.kind == MemoryKind::managed)) continue;
    profile.needs[row_of(kind)] = needs_in(member(json, kind.name));
  }
  profile.streams = number(json, "streams", Profile::kMostStreams);
  profile.copies = typed(json, "copies", Value::value_t::boolean).get<bool>();
  return profile;
}

void keep_if_newer(const std::string& path) {
  try {
    json::parse(read_file(path, kLargestFile), kFormat);
  } catch (const json::NewerVersion& error) {
    throw std::invalid_argument(error.what() + std::string("; delete it to save this one"));
  } catch (const std::invalid_argument&) {  // NOLINT(bugprone-empty-catch): missing or damaged.
  }
}

}  // namespace

Profile read_profile(const std::string& path) {
  try {
    return profile_in(json::parse(read_file(path, kLargestFile), kFormat));
  } catch (const std::invalid_argument& error) {
    fail(Code::invalid_value, "cannot read the profile " + printable(path) + ": " + error.what());
  }
}

void write_profile(const std::string& path, const Profile& profile) {
  Json json{{"format", kFormat.name},
            {"version", Profile::kVersion},
            {"device_name", profile.device_name},
            {"device_bytes", profile.device_bytes}};
  for (const KindTraits& kind : kKinds) {
    if (!kind.internal) json[kind.name] = to_json(profile.needs[row_of(kind)]);
  }
  json["streams"] = profile.streams;
  json["copies"] = profile.copies;
  try {
    keep_if_newer(path);
    replace_file(path, json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n');
  } catch (const std::invalid_argument& error) {
    fail(Code::operating_system,
         "cannot save the profile " + printable(path) + ": " + error.what());
  }
}

}  // namespace warmpool
