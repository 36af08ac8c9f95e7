// A table's columns of tags and call stacks.
#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "formats/trace/rows.hpp"
#include "record/trace/recording.hpp"

namespace warmpool {

class RowLabels {
 public:
  explicit RowLabels(TraceRows& rows);

  // The label of the current row.
  std::uint32_t label();
  [[nodiscard]] std::size_t size() const { return labels_.size(); }

  void finish(Recording& recording);

 private:
  [[nodiscard]] std::string_view cell(std::optional<std::size_t> column) const {
    return column ? rows_.cell(*column) : std::string_view();
  }
  std::string_view stack();

  const TraceRows& rows_;
  std::optional<std::size_t> tag_;
  std::optional<std::size_t> stack_;
  std::optional<std::size_t> stack_id_;
  std::unordered_map<std::string, std::string> stack_of_id_;
  std::unordered_map<std::string, std::uint32_t> numbers_;
  std::vector<Label> labels_ = {Label{}};
  std::size_t bytes_ = 0;
  bool full_ = false;
};

}  // namespace warmpool
