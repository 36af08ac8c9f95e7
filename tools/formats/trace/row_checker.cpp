#include "formats/trace/row_checker.hpp"

#include "base/printable.hpp"
#include "base/text.hpp"
#include "formats/trace/cells.hpp"

namespace warmpool {

std::uint32_t RowChecker::stream_named(std::string_view name) {
  const std::uint32_t number = streams_(name);
  if (number == stream_names_.size()) stream_names_.emplace_back(name);
  return number;
}

// Returns false for a row about the host's memory.
bool RowChecker::find_pool(RecordedEvent& event) {
  // A recorder may not know the device at the free.
  if (event.op == RecordedEvent::Op::free && devices_.is_left_empty()) {
    for (event.pool = 0; event.pool < devices_.size(); ++event.pool) {
      if (builder_.live(event.pool, event.address) != nullptr) return true;
    }
  }
  const std::optional<std::uint16_t> pool = devices_.pool();
  event.pool = pool.value_or(0);
  return pool.has_value();
}

// Nothing tells 167 from the start of 16777216. `read` turns this fault into a note.
void RowChecker::require_whole_size() const {
  if (builder_.size() != 0 && rows_.ends_in(columns_.size))
    throw TraceFault{0, "the size may be cut short; if it is whole, end the line"};
}

void RowChecker::add_allocation(RecordedEvent event) {
  require_whole_size();
  event.label = labels_.label();
  builder_.allocate(event);
  lines_.push_back(static_cast<std::uint32_t>(rows_.line()));
}

void RowChecker::allocate(RecordedEvent event) {
  if (!find_pool(event)) return;
  if (const RecordedEvent* earlier = builder_.live(event.pool, event.address)) {
    throw TraceFault{0, formatted("the {} {} is still live from line {}", noun_, excerpt(name()),
                                  lines_[earlier->block])};
  }
  add_allocation(event);
}

void RowChecker::free(RecordedEvent event, bool is_address) {
  const bool may_be_null = is_address && event.address == 0;
  if ((may_be_null && devices_.is_left_empty()) || !find_pool(event)) return;
  // A recorder that does not know the size at the free leaves it empty, or writes 0.
  const std::string_view size = rows_.cell(columns_.size);
  event.bytes = size.empty() ? 0 : parse_size(size);
  const RecordedEvent* allocation = builder_.live(event.pool, event.address);
  if (allocation == nullptr) {
    if (may_be_null) return;
    event.block = static_cast<std::uint32_t>(lines_.size());
    const bool is_cut = rows_.ends_in(columns_.name) || rows_.ends_in(columns_.size);
    if (!is_address || is_cut || !earlier_.add(event, rows_.line())) {
      throw TraceFault{
          0, formatted("free of the unknown {} {}: it was never allocated, or is already freed",
                       noun_, excerpt(name()))};
    }
    add_allocation(event);
  } else if (event.bytes != 0 && event.bytes != allocation->bytes) {
    throw TraceFault{0, formatted("free of {} bytes, but line {} allocated {}", event.bytes,
                                  lines_[allocation->block], allocation->bytes)};
  }
  builder_.free(event);
}

void RowChecker::fail(RecordedEvent event) {
  if (!find_pool(event)) return;
  require_whole_size();
  event.op = RecordedEvent::Op::failure;
  event.label = labels_.label();
  builder_.add(event);
}

std::size_t RowChecker::names_seen() const {
  return streams_.size() + devices_.size() + labels_.size();
}

// A writer that is killed leaves its last row unfinished. This tells whether that could explain a
// fault in the current row.
bool RowChecker::could_be_cut() const {
  if (!rows_.lacks_line_end() || builder_.size() == 0) return false;
  return rows_.last_cell().empty() || rows_.last_cell() == "0x" || rows_.ends_in(columns_.op) ||
         rows_.ends_in(columns_.name) ||
         (rows_.ends_in(columns_.size) && parse_number(rows_.cell(columns_.size)));
}

Recording RowChecker::read(const std::function<void()>& add_row, const ProgressCallback& progress) {
  Recording recording;
  for (std::size_t count = 1; rows_.next(); ++count) {
    const std::size_t names_before = names_seen();
    try {
      if (rows_.ends_in_quote())
        throw TraceFault{0, "a quote is not closed at the end of its cell"};
      add_row();
      const bool is_doubtful =
          count == 1 ? rows_.ends_in(columns_.size) : names_seen() != names_before;
      if (is_doubtful && rows_.lacks_line_end()) {
        recording.notes.push_back(
            formatted("line {} has no line end, so its last cell may be cut short", rows_.line()));
      }
    } catch (TraceFault& fault) {
      fault.line = rows_.line();
      if (!could_be_cut()) throw;
      recording.cut_off = true;
      recording.notes.push_back(
          formatted("left out line {}, which has no line end and may be cut off; if it is whole, "
                    "end the line",
                    fault.line));
    }
    if (count % 65536 == 0 && progress) progress(rows_.done());
  }
  builder_.finish(recording);
  if (recording.events.empty()) throw TraceFault{0, "there are no events below the header"};
  earlier_.finish(recording, noun_);
  devices_.finish(recording);
  labels_.finish(recording);
  number_streams(recording);
  if (const std::string unread = rows_.unread_columns(); !unread.empty()) {
    recording.notes.push_back("these columns are ignored: " + unread);
  }
  return recording;
}

// Rows that gave no event may have named streams too.
void RowChecker::number_streams(Recording& recording) const {
  Numbering<std::uint64_t> streams("streams");
  for (RecordedEvent& event : recording.events) {
    const std::uint32_t number = streams(std::uint64_t{event.pool} << 32U | event.stream);
    if (number == recording.stream_names.size())
      recording.stream_names.push_back(stream_names_[event.stream]);
    event.stream = number;
  }
  recording.streams = streams.size();
}

}  // namespace warmpool
