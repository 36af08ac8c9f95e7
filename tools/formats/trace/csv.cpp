#include <algorithm>
#include <string>
#include <unordered_map>

#include "formats/trace/cells.hpp"
#include "formats/trace/columns.hpp"
#include "formats/trace/row_checker.hpp"
#include "formats/trace/tables.hpp"

namespace warmpool {
namespace {

class CsvTrace {
 public:
  explicit CsvTrace(TraceRows& rows) : rows_(rows) {}

  Recording read(const ProgressCallback& progress) {
    Recording recording = checker_.read([this] { add_row(); }, progress);
    for (RecordedEvent& event : recording.events) {
      if (event.op == RecordedEvent::Op::failure)
        recording.pools.at(event.pool).total_bytes = event.address;
      event.address = 0;
    }
    recording.has_times = first_time_.has_value();
    return recording;
  }

 private:
  static constexpr std::uint64_t kFirstOfText = std::uint64_t{1} << 63U;

  void add_row() {
    RecordedEvent event;
    event.op = parse_op(rows_.cell(op_), "op");
    const bool frees = event.op == RecordedEvent::Op::free;
    const bool fails = event.op == RecordedEvent::Op::failure;
    const std::string_view id = rows_.cell(id_);
    if (frees && is_null(id)) return;
    if (!frees) event.bytes = parse_size(rows_.cell(bytes_), fails);
    // A failure has no block, so its address carries the memory that was available.
    event.address = fails ? available_bytes() : key_of(parse_name(id, "id"), frees);
    event.stream = checker_.stream_named(stream_ ? parse_name(rows_.cell(*stream_), "stream") : "");
    event.nanoseconds = elapsed();
    if (fails) return checker_.fail(event);
    if (!frees) return checker_.allocate(event);
    const bool is_hexadecimal = is_word(id.substr(0, 2), "0x");
    checker_.free(event, event.address < kFirstOfText && (is_hexadecimal || ids_are_addresses_));
  }

  // Most ids are numbers, which need no memory of their own.
  std::uint64_t key_of(std::string_view id, bool frees) {
    if (const auto number = parse_number(id); number && *number < kFirstOfText) return *number;
    const auto entry = texts_.try_emplace(std::string(id), kFirstOfText + texts_seen_++).first;
    const std::uint64_t key = entry->second;
    // The same id may still be live on another device.
    if (frees && !checker_.has_devices()) texts_.erase(entry);
    return key;
  }

  [[nodiscard]] std::uint64_t available_bytes() const {
    if (!available_ || rows_.cell(*available_).empty()) return 0;
    return parse_size(rows_.cell(*available_), true);
  }

  // A row without a time, or with an earlier one, has that of the row before it.
  std::uint64_t elapsed() {
    if (!time_ || rows_.cell(*time_).empty()) return elapsed_;
    const double microseconds = parse_microseconds(rows_.cell(*time_));
    if (!first_time_) first_time_ = microseconds;
    const double nanoseconds = std::max(microseconds - *first_time_, 0.0) * 1000;
    return elapsed_ = std::max(elapsed_, static_cast<std::uint64_t>(nanoseconds));
  }

  TraceRows& rows_;
  std::size_t op_ = rows_.column(columns::kOp).value_or(0);
  std::size_t id_ = rows_.column(columns::kId).value_or(0);
  std::size_t bytes_ = rows_.column(columns::kBytes).value_or(0);
  std::optional<std::size_t> stream_ = rows_.column(columns::kStream);
  std::optional<std::size_t> time_ = rows_.column(columns::kMicroseconds);
  std::optional<std::size_t> available_ = rows_.column(columns::kAvailableBytes);
  bool ids_are_addresses_ = is_any_word(rows_.name_of(id_), {"pointer", "ptr", "address", "addr"});
  RowChecker checker_{rows_, {op_, id_, bytes_}, "id"};
  std::unordered_map<std::string, std::uint64_t> texts_;
  std::uint64_t texts_seen_ = 0;
  std::optional<double> first_time_;
  std::uint64_t elapsed_ = 0;
};

}  // namespace

bool is_csv_trace(const TraceRows& rows) {
  // RMM's names are among the usual ones.
  if (is_rmm_log(rows) && !rows.has_column(columns::names("op"))) return false;
  return rows.has_column(columns::kOp) && rows.has_column(columns::kId) &&
         rows.has_column(columns::kBytes);
}

Recording read_csv_trace(TraceRows& rows, const ProgressCallback& progress) {
  return CsvTrace(rows).read(progress);
}

}  // namespace warmpool
