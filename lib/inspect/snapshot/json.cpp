#include "inspect/snapshot/json.hpp"

#include <nlohmann/json.hpp>

#include <array>
#include <charconv>
#include <concepts>

#include "inspect/snapshot/fields.hpp"

namespace warmpool {
namespace {

// Writes the text directly. A JSON tree of a million blocks would take several times the memory of
// the text, in a process that may be short of memory.
class SnapshotWriter {
 public:
  explicit SnapshotWriter(bool with_blocks) : with_blocks_(with_blocks) {}

  std::string write(const Snapshot& snapshot) && {
    text_ = "{\n \"format\": \"" + std::string(kSnapshotFormat) + "\",\n \"version\": ";
    put(kSnapshotVersion);
    depth_ = 1;
    for_each_field(snapshot, [this](std::string_view key, const auto& field) {
      text_ += ',';
      new_line();
      put(key, field);
    });
    text_ += "\n}\n";
    return std::move(text_);
  }

 private:
  void new_line() { text_.append(1, '\n').append(depth_, ' '); }

  template <typename Field>
  void put(std::string_view key, const Field& field) {
    text_.append(1, '"').append(key).append("\": ");
    put(field);
  }

  void put(bool value) { text_ += value ? "true" : "false"; }

  void put(MemoryKind kind) { put(std::string(name_of(kind))); }

  void put(const std::string& value) {
    using Json = nlohmann::json;
    text_ += Json(value).dump(-1, ' ', true, Json::error_handler_t::replace);
  }

  template <std::integral Number>
  void put(const Number& value) {
    std::array<char, 24> digits{};
    text_.append(digits.data(), std::to_chars(digits.begin(), digits.end(), value).ptr);
  }

  template <typename Number>
  void put(const std::optional<Number>& value) {
    if (value) return put(*value);
    text_ += "null";
  }

  void put(const BlockRow& block) { put_tuple({block.address, block.bytes, block.label}); }
  void put(const RangeRow& range) { put_tuple({range.address, range.bytes}); }

  void put_tuple(std::initializer_list<std::uint64_t> numbers) {
    text_ += '[';
    for (const std::uint64_t number : numbers) {
      put(number);
      text_ += ',';
    }
    text_.back() = ']';
  }

  template <typename Row>
  void put(const std::vector<Row>& rows) {
    constexpr bool kBlocks = std::is_same_v<Row, BlockRow> || std::is_same_v<Row, RangeRow>;
    if (rows.empty() || (kBlocks && !with_blocks_)) return void(text_ += "[]");
    text_ += '[';
    ++depth_;
    for (const Row& row : rows) {
      if (!std::is_integral_v<Row>) new_line();
      put(row);
      text_ += ',';
    }
    --depth_;
    text_.back() = ']';
  }

  template <typename Part>
  void put(const Part& part) {
    constexpr bool kLong = std::is_same_v<Part, PoolSnapshot> || std::is_same_v<Part, Stats> ||
                           std::is_same_v<Part, diagnosis::Situation>;
    text_ += '{';
    ++depth_;
    for_each_field(part, [this](std::string_view key, const auto& field) {
      if (kLong) new_line();
      if (text_.back() == ',') text_ += ' ';
      put(key, field);
      text_ += ',';
    });
    --depth_;
    text_.back() = '}';
  }

  bool with_blocks_;
  std::string text_;
  std::size_t depth_ = 0;
};

}  // namespace

std::string to_json(const Snapshot& snapshot) {
  std::size_t blocks = 0;
  for (const PoolSnapshot& pool : snapshot.pools)
    blocks += pool.blocks.size() + pool.reserved.size();
  return SnapshotWriter(blocks <= kMostSnapshotBlocks).write(snapshot);
}

}  // namespace warmpool
