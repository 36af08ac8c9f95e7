#include "term/table.hpp"

#include <algorithm>
#include <array>
#include <clocale>
#include <ctime>
#include <cwchar>

#include "base/printable.hpp"
#include "base/text.hpp"

namespace warmpool::command {
namespace {

struct Measure {
  std::size_t bytes = 0;
  std::size_t columns = 0;
};

// The text is UTF-8 whatever the user's locale. Without such a locale a byte counts as a column.
Measure measure(std::string_view text, std::size_t most_columns = SIZE_MAX) {
  static const locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  const locale_t before = uselocale(utf8);
  Measure taken;
  while (taken.bytes < text.size()) {
    wchar_t character = 0;
    std::mbstate_t state{};
    const std::size_t left = text.size() - taken.bytes;
    const std::size_t length = std::mbrtowc(&character, &text[taken.bytes], left, &state);
    const bool valid = length != 0 && length <= left;
    const int width = valid ? wcwidth(character) : 1;
    const std::size_t columns = width < 0 ? 1 : static_cast<std::size_t>(width);
    if (columns > most_columns - taken.columns) break;
    taken = {taken.bytes + (valid ? length : 1), taken.columns + columns};
  }
  uselocale(before);
  return taken;
}

}  // namespace

std::string Table::text(std::string_view indent) const {
  std::vector<std::size_t> widths(alignments_.size());
  for (const auto& row : rows_) {
    for (std::size_t i = 0; i < row.size(); ++i) {
      widths.at(i) = std::max(widths.at(i), measure(row[i]).columns);
    }
  }
  std::string text;
  for (const auto& row : rows_) {
    std::string line(indent);
    for (std::size_t i = 0; i < row.size(); ++i) {
      const std::string padding(widths[i] - measure(row[i]).columns, ' ');
      line += (alignments_[i] == 'l' ? row[i] + padding : padding + row[i]) + "  ";
    }
    text.append(line, 0, line.find_last_not_of(' ') + 1).append(1, '\n');
  }
  return text;
}

std::size_t width_of(std::string_view text) { return measure(text).columns; }

std::string_view fit(std::string_view line, std::size_t columns) {
  return line.substr(0, measure(line, columns).bytes);
}

std::string shortened(std::string_view text, std::size_t columns) {
  // No character has more than four bytes, and the text may be huge.
  std::string shown = printable(text.substr(0, 4 * columns + 4));
  if (fit(shown, columns).size() == shown.size()) return shown;
  return std::string(fit(shown, left_of(columns, 3))) + "...";
}

std::string wrapped(std::string_view paragraph, std::size_t columns) {
  std::string text;
  std::size_t taken = 0;
  while (!paragraph.empty()) {
    // A word comes with the spaces before it.
    std::string_view word =
        paragraph.substr(0, paragraph.find(' ', paragraph.find_first_not_of(' ')));
    paragraph.remove_prefix(word.size());
    if (taken != 0 && taken + width_of(word) > columns) {
      word.remove_prefix(std::min(word.size(), word.find_first_not_of(' ')));
      text += "\n  ";
      taken = 2;
    }
    text += word;
    taken += width_of(word);
  }
  return text + '\n';
}

std::vector<std::string_view> lines_of(std::string_view text) {
  std::vector<std::string_view> lines;
  while (!text.empty()) {
    lines.push_back(text.substr(0, text.find('\n')));
    text.remove_prefix(std::min(text.size(), lines.back().size() + 1));
  }
  return lines;
}

std::string percent(std::uint64_t part, std::uint64_t whole) {
  if (whole == 0) return "-";
  return formatted("{:.1f}%", 100 * static_cast<double>(part) / static_cast<double>(whole));
}

std::string short_size(std::uint64_t bytes) {
  constexpr std::string_view kUnits = "BKMGTPE";
  auto value = static_cast<double>(bytes);
  std::size_t unit = 0;
  for (; value >= 999.5; ++unit) value /= 1024;
  return formatted("{:.{}f}{}", value, unit != 0 && value < 99.95 ? 1 : 0, kUnits.at(unit));
}

std::string clock_text(const char* form) {
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  localtime_r(&now, &parts);
  std::array<char, 64> text{};
  std::strftime(text.data(), text.size(), form, &parts);
  return text.data();
}

std::string duration_text(std::uint64_t nanoseconds) {
  const auto value = static_cast<double>(nanoseconds);
  if (value < 1e3) return formatted("{} ns", nanoseconds);
  if (value < 1e6) return formatted("{:.1f} us", value / 1e3);
  if (value < 1e9) return formatted("{:.1f} ms", value / 1e6);
  return formatted("{:.1f} s", value / 1e9);
}

}  // namespace warmpool::command
