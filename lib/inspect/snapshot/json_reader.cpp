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

using json::Reader;
using json::reject;
using json::Value;
using Type = Value::value_t;

constexpr json::Format kFormat{kSnapshotFormat, "a snapshot", kSnapshotVersion,
                               5 * kMostSnapshotBlocks};
constexpr std::size_t kMostPools = 4096;
// This limit lets the sizes of all pools be added up without overflow.
constexpr std::uint64_t kMostBytes = std::uint64_t{1} << 50;
constexpr std::uint64_t kLastAddress = UINT64_MAX - kMostBytes;

// Fills a snapshot as the text goes by. Each `get` takes a value, and returns the reader of its
// content. Readers keep the keys that `for_each_field` gives, which are constants.
class SnapshotReader {
 public:
  static Snapshot read(std::string_view text) {
    SnapshotReader reader(json::check(text, kFormat), text.size());
    Snapshot snapshot;
    json::read(text, reader.get(Value::object(), "", snapshot));
    if (snapshot.labels.empty()) snapshot.labels.emplace_back();
    if (snapshot.labels.front() != Label{}) reject("the first of its labels is not empty");
    for (PoolSnapshot& pool : snapshot.pools) complete(pool, snapshot.labels.size());
    return snapshot;
  }

 private:
  // A real row is about as large in memory as in the text, but `{}` is a row too.
  SnapshotReader(unsigned version, Bytes text_bytes)
      : version_(version), room_for_rows_(4 * text_bytes + 16 * kMiB) {}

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

  static Reader get(const Value& value, std::string_view key, bool& field) {
    field = json::of_type(value, key, Type::boolean).get<bool>();
    return {};
  }

  static Reader get(const Value& value, std::string_view key, std::string& field) {
    field = json::of_type(value, key, Type::string).get<std::string>();
    return {};
  }

  static Reader get(const Value& value, std::string_view key, MemoryKind& field) {
    const auto name = json::of_type(value, key, Type::string).get<std::string>();
    const auto* const kind =
        std::ranges::find_if(kMemoryKinds, [&](MemoryKind each) { return name_of(each) == name; });
    if (kind == kMemoryKinds.end()) {
      reject(formatted("a pool has the unknown kind of memory {}", excerpt(name)));
    }
    field = *kind;
    return {};
  }

  template <std::integral Number>
  Reader get(const Value& value, std::string_view key, Number& field) {
    const bool is_size = key.ends_with("bytes") && key != "limit_bytes";
    const std::uint64_t most = is_size ? kMostBytes : std::numeric_limits<Number>::max();
    field = static_cast<Number>(json::whole_number(value, key, most));
    return {};
  }

  template <typename Field>
  Reader get(const Value& value, std::string_view key, std::optional<Field>& field) {
    return get(value, key, field.emplace());
  }

  // A block or a range is a list of numbers. More numbers may follow in a later release.
  template <typename Row>
  Reader get_numbers(const Value& value, std::string_view key, Row& row) {
    constexpr std::size_t kNumbers = std::is_same_v<Row, BlockRow> ? 3 : 2;
    const auto require_all = [this, key] {
      if (numbers_ < kNumbers)
        reject(
            formatted(R"(a row of "{}" is not a list of {} numbers)", key, std::size_t{kNumbers}));
    };
    numbers_ = 0;
    if (!value.is_array()) require_all();
    const auto take = [this, &row](std::string_view /*key*/, const Value& number) {
      if (numbers_ == 0) row.address = json::whole_number(number, "address", kLastAddress);
      if (numbers_ == 1) row.bytes = json::whole_number(number, "bytes", kMostBytes);
      if constexpr (std::is_same_v<Row, BlockRow>) {
        if (numbers_ == 2) this->get(number, "label", row.label);
      }
      ++numbers_;
      return Reader{};
    };
    return {take, require_all};
  }

  Reader get(const Value& value, std::string_view key, RangeRow& row) {
    return get_numbers(value, key, row);
  }
  Reader get(const Value& value, std::string_view key, BlockRow& row) {
    return get_numbers(value, key, row);
  }

  template <typename Row>
  Reader get(const Value& value, std::string_view key, std::vector<Row>& rows) {
    json::of_type(value, key, Type::array);
    rows.clear();
    return {[this, key, &rows](std::string_view /*key*/, const Value& element) {
      const std::size_t most = std::is_same_v<Row, PoolSnapshot> ? kMostPools : kMostSnapshotBlocks;
      if (rows.size() == most) reject(formatted("it has more than {} {}", most, key));
      if (room_for_rows_ < sizeof(Row)) {
        reject(formatted(R"("{}" has too many rows that hold nothing)", key));
      }
      room_for_rows_ -= sizeof(Row);
      return this->get(element, key, rows.emplace_back());
    }};
  }

  template <typename Part>
  Reader get(const Value& value, std::string_view key, Part& part) {
    json::of_type(value, key, Type::object);
    return {[this, &part](std::string_view member_key, const Value& member) {
      Reader inner;
      if (member.is_null()) return inner;
      if constexpr (std::is_same_v<Part, PoolSnapshot>) {
        // Version 1 has a boolean "pinned" where version 2 has "kind".
        if (version_ == 1 && member_key == "pinned") {
          const bool pinned = json::of_type(member, "pinned", Type::boolean).get<bool>();
          part.kind = pinned ? MemoryKind::pinned : MemoryKind::device;
        }
      }
      for_each_field(part, [&](std::string_view name, auto& field) {
        if (name == member_key) inner = this->get(member, name, field);
      });
      return inner;
    }};
  }

  unsigned version_;
  Bytes room_for_rows_;
  std::size_t numbers_ = 0;  // How many the current block or range has had.
};

}  // namespace

SnapshotError::SnapshotError(std::string_view origin, std::string_view cause)
    : std::runtime_error(formatted("cannot read the snapshot {}: {}", printable(origin), cause)) {}

Snapshot parse_snapshot(std::string_view text, std::string_view origin) {
  try {
    return SnapshotReader::read(text);
  } catch (const std::invalid_argument& error) {
    throw SnapshotError(origin, error.what());
  }
}

}  // namespace warmpool
