// What the CSV trace and RMM's log share.
#pragma once

#include <deque>
#include <string>

#include "base/printable.hpp"
#include "base/text.hpp"
#include "formats/trace/builder.hpp"
#include "formats/trace/cells.hpp"
#include "formats/trace/rows.hpp"

namespace warmpool {

// Checks each row against those before it. An event's address stands for the name of its block.
class RowChecker {
 public:
  // `noun` is what the table calls that name.
  RowChecker(const TraceRows& rows, const char* noun) : rows_(rows), noun_(noun) {}

  TraceBuilder& builder() { return builder_; }

  void allocate(const RecordedEvent& event, std::string_view name) {
    if (const RecordedEvent* earlier = builder_.live(0, event.address)) {
      throw TraceFault{0, formatted("the {} {} is still live from line {}", noun_, excerpt(name),
                                    lines_[earlier->block])};
    }
    builder_.allocate(event);
    lines_.push_back(static_cast<std::uint32_t>(rows_.line()));
  }

  void free(const RecordedEvent& event, std::string_view name, std::string_view size) {
    const RecordedEvent* allocation = builder_.live(0, event.address);
    if (allocation == nullptr) {
      throw TraceFault{0, "free of the unknown " + noun_ + " " + excerpt(name) +
                              ": it was never allocated, or is already freed"};
    }
    // A recorder that does not know the size at the free leaves it empty, or writes 0.
    const std::uint64_t bytes = size.empty() ? 0 : parse_size(size);
    if (bytes != 0 && bytes != allocation->bytes) {
      throw TraceFault{0, formatted("free of {} bytes, but line {} allocated {}", bytes,
                                    lines_[allocation->block], allocation->bytes)};
    }
    builder_.free(event);
  }

 private:
  const TraceRows& rows_;
  std::string noun_;
  TraceBuilder builder_;
  std::deque<std::uint32_t> lines_;  // The line of each block's allocation.
};

// `Table` makes events of rows, and throws its faults without a line.
template <typename Table>
Recording read_rows(TraceRows& rows, const ProgressCallback& progress) {
  Table table(rows);
  for (std::size_t count = 1; rows.next(); ++count) {
    try {
      table.add_row();
    } catch (TraceFault& fault) {
      fault.line = rows.line();
      throw;
    }
    if (count % 65536 == 0 && progress) progress(rows.done());
  }
  Recording recording = table.finish();
  if (recording.events.empty()) throw TraceFault{0, "there are no events below the header"};
  return recording;
}

}  // namespace warmpool
