#include <algorithm>
#include <concepts>
#include <limits>

#include "base/json_reading.hpp"
#include "base/printable.hpp"
#include "base/text.hpp"
#include "inspect/snapshot/fields.hpp"
#include "inspect/snapshot/json.hpp"

namespace warmpool {
namespace {

using json::reject;
using json::Value;
using Type = Value::value_t;

constexpr json::Format kFormat{kSnapshotFormat, "a snapshot", kSnapshotVersion,
                               5 * kMostSnapshotBlocks};
constexpr std::size_t kMostPools = 4096;
// This limit lets the sizes of all pools be added up without overflow.
constexpr std::uint64_t kMostBytes = std::uint64_t{1} << 50;
constexpr std::uint64_t kLastAddress = UINT64_MAX - kMostBytes;

// Version 1 has a boolean "pinned" where version 2 has "kind".
void upgrade_from_version_1(Value& root) {
  const auto pools = root.find("pools");
  if (pools == root.end() || !pools->is_array()) return;
  for (Value& pool : *pools) {
    if (!pool.is_object()) continue;
    const Value flag = pool.value("pinned", Value());
    const bool pinned = !flag.is_null() && json::of_type(flag, "pinned", Type::boolean).get<bool>();
    pool["kind"] = name_of(pinned ? MemoryKind::pinned : MemoryKind::device);
  }
}

class SnapshotReader {
 public:
  static Snapshot read(const Value& root) {
    Snapshot snapshot;
    get(root, "", snapshot);
    if (snapshot.labels.empty()) snapshot.labels.emplace_back();
    if (snapshot.labels.front() != Label{}) reject("the first of its labels is not empty");
    for (PoolSnapshot& pool : snapshot.pools) complete(pool, snapshot.labels.size());
    return snapshot;
  }

 private:
  static void complete(PoolSnapshot& pool, std::size_t labels) {
    const auto check = [labels](std::uint32_t label, const char* key) {
      if (label < labels) return;
      reject(formatted(R"("{}" refers to label {}, and the last label is {})", key, label,
                       labels - 1));
    };
    for (const LabelRow& row : pool.holders) check(row.label, "holders");
    for (const BlockRow& row : pool.blocks) check(row.label, "blocks");
    if (pool.slow_paths.buckets.size() > Latency::kBuckets) {
      reject(formatted(R"("buckets" has more than {} numbers)", Latency::kBuckets));
    }
    pool.slow_paths.buckets.resize(Latency::kBuckets);
    put_in_order(pool.blocks);
    put_in_order(pool.reserved);
  }

  template <typename Row>
  static void put_in_order(std::vector<Row>& rows) {
    const auto before = [](const Row& a, const Row& b) { return a.address < b.address; };
    if (!std::is_sorted(rows.begin(), rows.end(), before)) {
      std::sort(rows.begin(), rows.end(), before);
    }
  }

  static void get(const Value& value, std::string_view key, bool& field) {
    field = json::of_type(value, key, Type::boolean).get<bool>();
  }

  static void get(const Value& value, std::string_view key, std::string& field) {
    field = json::of_type(value, key, Type::string).get<std::string>();
  }

  static void get(const Value& value, std::string_view key, MemoryKind& field) {
    const auto name = json::of_type(value, key, Type::string).get<std::string>();
    const auto* const kind =
        std::ranges::find_if(kMemoryKinds, [&](MemoryKind each) { return name_of(each) == name; });
    if (kind == kMemoryKinds.end()) {
      reject(formatted("a pool has the unknown kind of memory {}", excerpt(name)));
    }
    field = *kind;
  }

  template <std::integral Number>
  static void get(const Value& value, std::string_view key, Number& field) {
    const bool is_size = key.ends_with("bytes") && key != "limit_bytes";
    const std::uint64_t most = is_size ? kMostBytes : std::numeric_limits<Number>::max();
    field = static_cast<Number>(json::whole_number(value, key, most));
  }

  template <typename Number>
  static void get(const Value& value, std::string_view key, std::optional<Number>& field) {
    get(value, key, field.emplace());
  }

  static RangeRow range_in(const Value& value, std::string_view key, std::size_t numbers) {
    if (!value.is_array() || value.size() < numbers) {
      reject(formatted(R"(a row of "{}" is not a list of {} numbers)", key, numbers));
    }
    return {json::whole_number(value[0], "address", kLastAddress),
            json::whole_number(value[1], "bytes", kMostBytes)};
  }

  static void get(const Value& value, std::string_view key, RangeRow& range) {
    range = range_in(value, key, 2);
  }

  static void get(const Value& value, std::string_view key, BlockRow& block) {
    const RangeRow range = range_in(value, key, 3);
    block = {range.address, range.bytes};
    get(value[2], "label", block.label);
  }

  template <typename Row>
  static void get(const Value& value, std::string_view key, std::vector<Row>& rows) {
    const std::size_t most = std::is_same_v<Row, PoolSnapshot> ? kMostPools : kMostSnapshotBlocks;
    if (json::of_type(value, key, Type::array).size() > most) {
      reject(formatted("it has more than {} {}", most, key));
    }
    rows.assign(value.size(), Row{});
    for (std::size_t i = 0; i < rows.size(); ++i) get(value[i], key, rows[i]);
  }

  template <typename Part>
  static void get(const Value& value, std::string_view key, Part& part) {
    json::of_type(value, key, Type::object);
    for_each_field(part, [&value](std::string_view name, auto& field) {
      const auto found = value.find(std::string(name));
      if (found != value.end() && !found->is_null()) get(*found, name, field);
    });
  }
};

}  // namespace

SnapshotError::SnapshotError(std::string_view origin, std::string_view cause)
    : std::runtime_error(formatted("cannot read the snapshot {}: {}", printable(origin), cause)) {}

Snapshot parse_snapshot(std::string_view text, std::string_view origin) {
  try {
    json::Document document = json::parse(text, kFormat);
    if (document.version == 1) upgrade_from_version_1(document.root);
    return SnapshotReader::read(document.root);
  } catch (const std::invalid_argument& error) {
    throw SnapshotError(origin, error.what());
  }
}

}  // namespace warmpool
