// From a trace's text to rows of cells. Everything here throws TraceFault.
#pragma once

#include <cstddef>
#include <functional>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "formats/trace/input.hpp"

namespace warmpool {

class TraceRows {
 public:
  // Finds the header, which tells the separator and the order of the columns. `is_header` is tried
  // on each of the first rows; `wanted` describes what it accepts.
  TraceRows(TraceInput& input, const std::function<bool(const TraceRows&)>& is_header,
            std::string_view wanted);

  // `names` are as in columns.hpp, and the first that the header has counts.
  using Names = std::span<const std::string_view>;
  [[nodiscard]] bool has_column(Names names) const { return find_column(names).has_value(); }
  std::optional<std::size_t> column(Names names);
  [[nodiscard]] const std::string& name_of(std::size_t column) const { return header_[column]; }
  // Lists, for a message, the named columns that nobody has asked `column` for.
  [[nodiscard]] std::string unread_columns() const;

  // Moves to the next row that is not blank, a comment or the header again.
  bool next();
  [[nodiscard]] std::size_t line() const { return line_; }
  [[nodiscard]] double done() const { return input_.done(); }
  // Without quotes and padding. Valid until the next row.
  [[nodiscard]] std::string_view cell(std::size_t column) const {
    return column < cells_.size() ? cells_[column] : std::string_view();
  }
  [[nodiscard]] std::string_view last_cell() const { return cell(header_.size() - 1); }
  [[nodiscard]] bool lacks_line_end() const { return cursor_.rest.empty(); }
  // Whether the file ends with the last character of this cell, which more may have followed.
  [[nodiscard]] bool ends_in(std::size_t column) const {
    return lacks_line_end() && !cell(column).empty() &&
           cell(column).data() + cell(column).size() == cursor_.rest.data();
  }
  // Whether the file ends inside a quoted cell, which then counts as empty.
  [[nodiscard]] bool ends_in_quote() const { return ends_in_quote_; }

 private:
  // The place where reading stands. It can be copied, so that the header can be tried with each
  // separator.
  struct Cursor {
    std::string_view rest;
    std::size_t line = 1;

    std::string_view take_line();
    std::string_view take_cell(char separator);
    // Returns false for a quote that is not closed where its cell ends.
    bool take_row(char separator, std::vector<std::string_view>& cells);
  };

  [[nodiscard]] std::optional<std::size_t> find_column(Names names) const;
  void slide_window();
  // Returns false at the end. Otherwise the window holds a whole row.
  bool skip_blank_lines();
  [[nodiscard]] bool is_header_again() const;

  TraceInput& input_;
  std::size_t window_bytes_ = 0;
  bool last_window_ = false;
  Cursor cursor_;
  char separator_ = ',';
  std::vector<std::string> header_;  // In lower case.
  std::vector<std::string_view> cells_;
  std::vector<std::size_t> read_columns_;
  std::size_t line_ = 0;
  bool ends_in_quote_ = false;
};

// Compares with a word in lower case, ignoring the letter case of `text`.
bool is_word(std::string_view text, std::string_view word);
bool is_any_word(std::string_view text, std::initializer_list<std::string_view> words);

}  // namespace warmpool
