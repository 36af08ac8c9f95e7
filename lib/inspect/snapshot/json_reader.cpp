#include <algorithm>
#include <array>
#include <concepts>
#include <fstream>
#include <limits>

#include "base/files.hpp"
#include "base/json_reading.hpp"
#include "base/printable.hpp"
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
// The sizes of all pools can be added up.
constexpr std::uint64_t kMostBytes = std::uint64_t{1} << 50;
constexpr std::uint64_t kLastAddress = UINT64_MAX - kMostBytes;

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
      reject(std::string("\"") + key + "\" refers to label " + std::to_string(label) +
             ", and the last label is " + std::to_string(labels - 1));
    };
    for (const LabelRow& row : pool.holders) check(row.label, "holders");
    for (const BlockRow& row : pool.blocks) check(row.label, "blocks");
    if (pool.slow_paths.buckets.size() > Latency::kBuckets) {
      reject("\"buckets\" has more than " + std::to_string(Latency::kBuckets) + " numbers");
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
      reject("a row of \"" + std::string(key) + "\" is not a list of " + std::to_string(numbers) +
             " numbers");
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
      reject("it has more than " + std::to_string(most) + " " + std::string(key));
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

[[noreturn]] void refuse(const std::filesystem::path& path, const char* cause) {
  throw SnapshotError("cannot read the snapshot " + printable(path.string()) + ": " + cause);
}

}  // namespace

Snapshot parse_snapshot(std::string_view text, const std::filesystem::path& origin) {
  try {
    return SnapshotReader::read(json::parse(text, kFormat));
  } catch (const std::invalid_argument& error) {
    refuse(origin, error.what());
  }
}

Snapshot read_snapshot(const std::filesystem::path& path) {
  try {
    return parse_snapshot(read_file(path, kLargestSnapshotFile), path);
  } catch (const std::invalid_argument& error) {
    refuse(path, error.what());
  }
}

bool is_snapshot(const std::filesystem::path& path) {
  std::error_code ignored;
  // Looking into a pipe would take its first bytes from whoever reads it next.
  if (!std::filesystem::is_regular_file(path, ignored)) return false;
  std::array<char, 256> start{};
  std::ifstream(path, std::ios::binary).read(start.data(), start.size());
  using namespace std::string_view_literals;
  constexpr std::string_view kSpacesAndByteOrderMarks = " \t\r\n\0\xef\xbb\xbf\xfe\xff"sv;
  const std::string_view text(start.data(), start.size());
  const std::size_t first = text.find_first_not_of(kSpacesAndByteOrderMarks);
  return first != std::string_view::npos && text[first] == '{';
}

}  // namespace warmpool
