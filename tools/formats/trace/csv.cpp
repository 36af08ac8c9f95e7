#include <string>
#include <unordered_map>

#include "formats/trace/row_checker.hpp"
#include "formats/trace/tables.hpp"

namespace warmpool {
namespace {

class CsvTrace {
 public:
  explicit CsvTrace(const TraceRows& rows) : rows_(rows) {}

  void add_row() {
    const std::string_view op = rows_.cell(op_);
    const bool frees = is_word(op, "free");
    if (!frees && !is_word(op, "alloc")) {
      throw TraceFault{0, "the op " + excerpt(op) + " is neither alloc nor free"};
    }
    const std::string_view id = rows_.cell(id_);
    RecordedEvent event;
    if (!frees) event.bytes = parse_size(rows_.cell(bytes_));
    event.address = key_of(parse_name(id, "id"), frees);
    event.stream = streams_(stream_ ? parse_name(rows_.cell(*stream_), "stream") : "");
    frees ? checker_.free(event, id, rows_.cell(bytes_)) : checker_.allocate(event, id);
  }

  Recording finish() {
    Recording recording;
    checker_.builder().finish(recording);
    for (RecordedEvent& event : recording.events) event.address = 0;
    recording.streams = streams_.size();
    return recording;
  }

 private:
  // Most ids are numbers, which need no memory of their own.
  std::uint64_t key_of(std::string_view id, bool forget) {
    constexpr std::uint64_t kFirstOfText = std::uint64_t{1} << 63U;
    if (const auto number = parse_number(id); number && *number < kFirstOfText) return *number;
    const auto entry = texts_.try_emplace(std::string(id), kFirstOfText + texts_seen_++).first;
    const std::uint64_t key = entry->second;
    if (forget) texts_.erase(entry);
    return key;
  }

  const TraceRows& rows_;
  std::size_t op_ = rows_.column("op").value_or(0);
  std::size_t id_ = rows_.column("id").value_or(0);
  std::size_t bytes_ = rows_.column("bytes").value_or(0);
  std::optional<std::size_t> stream_ = rows_.column("stream");
  RowChecker checker_{rows_, "id"};
  Numbering<std::string> streams_{"streams"};
  std::unordered_map<std::string, std::uint64_t> texts_;
  std::uint64_t texts_seen_ = 0;
};

}  // namespace

bool is_csv_trace(const TraceRows& rows) {
  return rows.has_column("op") && rows.has_column("id") && rows.has_column("bytes");
}

Recording read_csv_trace(TraceRows& rows, const ProgressCallback& progress) {
  return read_rows<CsvTrace>(rows, progress);
}

}  // namespace warmpool
