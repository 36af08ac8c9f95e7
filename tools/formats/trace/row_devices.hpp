// A table's column of devices. Each device becomes a pool.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "formats/trace/builder.hpp"
#include "formats/trace/rows.hpp"

namespace warmpool {

class RowDevices {
 public:
  explicit RowDevices(TraceRows& rows);

  [[nodiscard]] bool has_column() const { return column_.has_value(); }
  [[nodiscard]] bool is_left_empty() const { return column_ && rows_.cell(*column_).empty(); }
  [[nodiscard]] std::size_t size() const { return pools_.size(); }

  // The pool of the current row, or nothing if the row is about the host's memory.
  std::optional<std::uint16_t> pool();

  // `recording` has its events already.
  void finish(Recording& recording);

 private:
  std::optional<std::uint16_t> pool_named(std::string_view name);

  const TraceRows& rows_;
  std::optional<std::size_t> column_;
  Numbering<std::string> names_{"devices"};
  std::vector<std::optional<std::uint16_t>> pool_of_name_;
  std::vector<RecordedPool> pools_;  // A device that has only a name is numbered in `finish`.
  std::size_t host_rows_ = 0;
};

}  // namespace warmpool
