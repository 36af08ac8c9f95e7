// What the CSV trace and RMM's log share.
#pragma once

#include <deque>
#include <functional>
#include <string>
#include <vector>

#include "formats/trace/builder.hpp"
#include "formats/trace/earlier_blocks.hpp"
#include "formats/trace/row_devices.hpp"
#include "formats/trace/row_labels.hpp"
#include "formats/trace/rows.hpp"

namespace warmpool {

// Checks each row against those before it. An event's address stands for the name of its block.
class RowChecker {
 public:
  struct Columns {
    std::size_t op;
    std::size_t name;
    std::size_t size;
  };

  // `noun` is what the table calls a block's name.
  RowChecker(TraceRows& rows, Columns columns, const char* noun)
      : rows_(rows), columns_(columns), noun_(noun), devices_(rows), labels_(rows) {}

  [[nodiscard]] bool has_devices() const { return devices_.has_column(); }

  // Each of these takes the current row, and gives the event its pool and label. If the block's
  // name `is_address`, a free of null does nothing, and one of an unknown block is of an earlier
  // block.
  void allocate(RecordedEvent event);
  void free(RecordedEvent event, bool is_address);
  void fail(RecordedEvent event);

  // Calls `add_row` for each row, which throws its faults without a line. The result's streams are
  // those of the events, with a number of their own on each device.
  Recording read(const std::function<void()>& add_row, const ProgressCallback& progress);

  // Numbers a stream by its name, for an event.
  std::uint32_t stream_named(std::string_view name);

 private:
  [[nodiscard]] std::string_view name() const { return rows_.cell(columns_.name); }
  [[nodiscard]] std::size_t names_seen() const;
  [[nodiscard]] bool could_be_cut() const;
  void require_whole_size() const;
  bool find_pool(RecordedEvent& event);
  void add_allocation(RecordedEvent event);
  void number_streams(Recording& recording) const;

  TraceRows& rows_;
  Columns columns_;
  const char* noun_;
  RowDevices devices_;
  RowLabels labels_;
  Numbering<std::string> streams_{"streams"};
  std::vector<std::string> stream_names_;
  EarlierBlocks earlier_;
  TraceBuilder builder_;
  std::deque<std::uint32_t> lines_;  // The line of each block's allocation.
};

}  // namespace warmpool
