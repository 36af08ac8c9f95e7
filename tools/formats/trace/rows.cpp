#include "formats/trace/rows.hpp"

#include <algorithm>
#include <array>
#include <string>

#include "base/printable.hpp"
#include "base/text.hpp"
#include "formats/trace/fault.hpp"
#include "formats/trace/trace.hpp"

namespace warmpool {
namespace {

constexpr std::string_view kSeparators = ",;\t| ";
constexpr std::size_t kMaxTitleRows = 100;

char lower(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; }
bool is_line_end(char c) { return c == '\n' || c == '\r'; }
bool is_plain(char c) { return c > '"' && c <= '~'; }
bool is_padding(char c) { return c == ' ' || c == '\t'; }

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kNoBreakSpace = "\xc2\xa0";
  if (!text.empty() && is_plain(text.front()) && is_plain(text.back())) return text;
  while (true) {
    if (!text.empty() && is_padding(text.front())) {
      text.remove_prefix(1);
    } else if (!text.empty() && is_padding(text.back())) {
      text.remove_suffix(1);
    } else if (text.starts_with(kNoBreakSpace)) {
      text.remove_prefix(kNoBreakSpace.size());
    } else if (text.ends_with(kNoBreakSpace)) {
      text.remove_suffix(kNoBreakSpace.size());
    } else {
      return text;
    }
  }
}

std::string without_punctuation(std::string name) {
  std::erase_if(
      name, [](char c) { return std::string_view(" _-()[]").find(c) != std::string_view::npos; });
  return name;
}

// Takes the longest start of `text` whose characters all pass `test`.
template <typename Test>
std::string_view take_while(std::string_view& text, Test test) {
  const auto count =
      static_cast<std::size_t>(std::find_if_not(text.begin(), text.end(), test) - text.begin());
  const std::string_view taken = text.substr(0, count);
  text.remove_prefix(count);
  return taken;
}

// The position of the quote that closes the one at the start. Two in a row stand for one.
std::size_t closing_quote(std::string_view text) {
  std::size_t at = text.find('"', 1);
  while (at != std::string_view::npos && text.substr(at).starts_with("\"\"")) {
    at = text.find('"', at + 2);
  }
  return at;
}

// A row whose first cell is a spreadsheet's error must not vanish as a comment.
bool is_comment(std::string_view text) {
  constexpr std::array kErrors = {"#DIV/0!", "#N/A",  "#NAME?", "#NULL!",
                                  "#NUM!",   "#REF!", "#VALUE!"};
  return text.starts_with('#') &&
         std::ranges::none_of(kErrors, [&](const char* error) { return text.starts_with(error); });
}

void check_row_size(std::size_t bytes, std::size_t line) {
  if (bytes > kMaxTraceRowBytes) {
    throw TraceFault{
        line, formatted("the row is longer than the limit of {} KiB", kMaxTraceRowBytes >> 10U)};
  }
}

}  // namespace

bool is_word(std::string_view text, std::string_view word) {
  return std::equal(text.begin(), text.end(), word.begin(), word.end(),
                    [](char c, char wanted) { return lower(c) == wanted; });
}

bool is_any_word(std::string_view text, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(words, [&](std::string_view word) { return is_word(text, word); });
}

std::string_view TraceRows::Cursor::take_line() {
  const std::string_view text = take_while(rest, [](char c) { return !is_line_end(c); });
  check_row_size(text.size(), line);
  return text;
}

std::string_view TraceRows::Cursor::take_cell(char separator) {
  const auto pads = [separator](char c) { return is_padding(c) && c != separator; };
  take_while(rest, [&](char c) { return pads(c) || c == ' '; });
  if (!rest.starts_with('"')) {
    return trimmed(take_while(rest, [&](char c) { return c != separator && !is_line_end(c); }));
  }
  const std::size_t end = closing_quote(rest.substr(0, kMaxTraceRowBytes));
  if (end == std::string_view::npos) return {};
  const std::string_view text = rest.substr(1, end - 1);
  line += static_cast<std::size_t>(std::count(text.begin(), text.end(), '\n'));
  rest.remove_prefix(end + 1);
  take_while(rest, pads);
  return trimmed(text);
}

bool TraceRows::Cursor::take_row(char separator, std::vector<std::string_view>& cells) {
  const Cursor start = *this;
  cells.clear();
  while (true) {
    cells.push_back(take_cell(separator));
    check_row_size(start.rest.size() - rest.size(), start.line);
    if (!rest.starts_with(separator)) break;
    rest.remove_prefix(1);
  }
  while (!cells.empty() && cells.back().empty()) cells.pop_back();
  return rest.empty() || is_line_end(rest.front());
}

TraceRows::TraceRows(TraceInput& input, const std::function<bool(const TraceRows&)>& is_header,
                     std::string_view wanted)
    : input_(input) {
  TraceFault fault{0, "the file is empty"};
  for (std::size_t row = 0; row <= kMaxTitleRows && skip_blank_lines(); ++row) {
    line_ = cursor_.line;
    std::string_view text = cursor_.take_line();
    if (fault.line == 0 && !trimmed(text).empty()) {
      fault = {line_,
               "no header with " + std::string(wanted) + "; the file starts " + excerpt(text)};
    }
    // Some writers, such as NumPy's, make the header a comment.
    if (text.starts_with('#')) text.remove_prefix(1);
    for (const char separator : kSeparators) {
      if (!Cursor{text, line_}.take_row(separator, cells_)) continue;
      separator_ = separator;
      header_.assign(cells_.begin(), cells_.end());
      for (std::string& name : header_) std::ranges::transform(name, name.begin(), lower);
      if (is_header(*this)) return;
    }
  }
  throw TraceFault(fault);
}

std::optional<std::size_t> TraceRows::find_column(Names names) const {
  for (const std::string_view name : names) {
    auto found = std::ranges::find(header_, name);
    if (found == header_.end()) found = std::ranges::find(header_, name, without_punctuation);
    if (found != header_.end()) return found - header_.begin();
  }
  return std::nullopt;
}

std::optional<std::size_t> TraceRows::column(Names names) {
  const std::optional<std::size_t> found = find_column(names);
  if (!found) return std::nullopt;
  if (std::ranges::count(header_, header_[*found]) > 1) {
    throw TraceFault{line_, "the header has two columns named " + excerpt(header_[*found])};
  }
  return read_columns_.emplace_back(*found);
}

std::string TraceRows::unread_columns() const {
  std::string list;
  for (std::size_t column = 0; column < header_.size(); ++column) {
    if (header_[column].empty() || std::ranges::count(read_columns_, column) != 0) continue;
    if (list.size() > 200) return list + ", and more";
    list += (list.empty() ? "" : ", ") + excerpt(header_[column]);
  }
  return list;
}

void TraceRows::slide_window() {
  constexpr std::size_t kWindowBytes = 4 * kMaxTraceRowBytes;
  input_.consume(window_bytes_ - cursor_.rest.size());
  cursor_.rest = input_.peek(kWindowBytes);
  window_bytes_ = cursor_.rest.size();
  last_window_ = window_bytes_ < kWindowBytes;
  if (const std::string& cause = input_.defect().cause; !cause.empty()) {
    const auto lines = static_cast<std::size_t>(std::ranges::count(cursor_.rest, '\n'));
    throw TraceFault{cursor_.line + lines, cause};
  }
}

bool TraceRows::skip_blank_lines() {
  for (std::string_view& rest = cursor_.rest;; ++cursor_.line) {
    if (rest.size() <= 2 * kMaxTraceRowBytes && !last_window_) slide_window();
    if (rest.empty() || !is_line_end(rest.front())) return !rest.empty();
    rest.remove_prefix(rest.starts_with("\r\n") ? 2 : 1);
  }
}

bool TraceRows::is_header_again() const { return std::ranges::equal(cells_, header_, is_word); }

bool TraceRows::next() {
  while (skip_blank_lines()) {
    line_ = cursor_.line;
    if (is_comment(cursor_.rest)) {
      cursor_.take_line();
      continue;
    }
    if (!cursor_.take_row(separator_, cells_)) {
      std::string_view& rest = cursor_.rest;
      ends_in_quote_ =
          last_window_ && rest.starts_with('"') && std::ranges::none_of(rest, is_line_end);
      if (!ends_in_quote_) throw TraceFault{line_, "a quote is not closed at the end of its cell"};
      rest.remove_prefix(rest.size());
      return true;
    }
    if (cells_.empty() || is_header_again()) continue;
    if (cells_.size() > header_.size()) {
      throw TraceFault{line_, formatted("the row has {} cells, but the header has {}",
                                        cells_.size(), header_.size())};
    }
    return true;
  }
  return false;
}

}  // namespace warmpool
