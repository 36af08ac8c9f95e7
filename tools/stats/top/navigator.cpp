#include "stats/top/navigator.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "term/table.hpp"

namespace warmpool::command {
namespace {

constexpr std::ptrdiff_t kAllTheWay = 1 << 30;

// The keys of `less` and `vi` mean what the arrows do.
TerminalEvent::Kind kind_of(TerminalEvent event) {
  using enum TerminalEvent::Kind;
  if (event.kind != letter) return event.kind;
  if (event.letter == 'k') return up;
  if (event.letter == 'j') return down;
  if (event.letter == 'b') return page_up;
  if (event.letter == ' ') return page_down;
  if (event.letter == 'q' || event.letter == 'Q') return close;
  return letter;
}

// Puts `right` at the right edge, if there is room for it.
StyledLine with_right(StyledLine line, const StyledLine& right, std::size_t columns) {
  if (line.width() + 2 + right.width() <= columns) line.pad_to(columns - right.width()).add(right);
  return line;
}

}  // namespace

StyledLines Navigator::draw(const Canvas& canvas) {
  const std::vector<const Process*> processes = sorted_processes(canvas.board, order_);
  const Process* const selected = settle_selection(canvas.board, processes);
  const Canvas inner{
      canvas.board, canvas.glyphs, {left_of(canvas.size.rows, 2), canvas.size.columns}};
  StyledLine title = StyledLine("warmpool top", Style::strong).add(clock_text("  %T"));
  StyledLines screen;
  if (helping_) {
    screen = scrolled(help_page(inner), inner.size.rows);
  } else if (opened_ && selected != nullptr) {
    Process named = *selected;
    source_lines_.add_to(named.snapshot);
    screen = scrolled(process_page(inner, *selected, named, all_), inner.size.rows);
  } else {
    screen = overview_page(inner, processes, selected, first_row_);
    title = with_right(title, bar_legend(canvas.glyphs), canvas.size.columns);
  }
  screen.resize(inner.size.rows);
  screen.insert(screen.begin(), std::move(title));
  screen.push_back(keys_line(canvas));
  screen.resize(canvas.size.rows);
  return screen;
}

const Process* Navigator::settle_selection(const Board& board,
                                           const std::vector<const Process*>& processes) {
  const auto found = std::ranges::find_if(
      processes, [&](const Process* each) { return board.identity_of(*each) == selected_; });
  if (found != processes.end()) {
    place_ = static_cast<std::size_t>(found - processes.begin());
    return *found;
  }
  const bool has_ended = !selected_.empty();
  if (has_ended) opened_ = false;
  place_ = has_ended ? std::min(place_, left_of(processes.size(), 1)) : 0;
  if (processes.empty()) {
    opened_ = false;
    selected_.clear();
    return nullptr;
  }
  if (has_ended || opened_) selected_ = board.identity_of(*processes[place_]);
  return processes[place_];
}

StyledLines Navigator::scrolled(StyledLines page, std::size_t height) {
  first_line_ = std::min(first_line_, left_of(page.size(), height));
  page.erase(page.begin(), page.begin() + static_cast<std::ptrdiff_t>(first_line_));
  has_more_lines_ = page.size() > height;
  return page;
}

StyledLine Navigator::keys_line(const Canvas& canvas) const {
  StyledLine line;
  const auto key = [&](const char* name, const std::string& meaning) {
    if (line.width() + width_of(name) + 1 + meaning.size() > canvas.size.columns) return;
    line.add(name, Style::strong).add(" " + meaning + "  ");
  };
  key("q", "quits");
  key("?", "help");
  if (helping_ || opened_) {
    key("Esc", "back");
    if (!helping_) key("a", all_ ? "fewer tables" : "all tables");
    return with_right(line, StyledLine(has_more_lines_ ? "more below" : "", Style::warning),
                      canvas.size.columns);
  }
  key("Enter", "opens");
  key("s", formatted("sorted by {}", kSortKeyNames.at(static_cast<std::size_t>(order_.key))));
  key("r", order_.reversed ? "reversed" : "reverses");
  const std::size_t count = canvas.board.survey().processes.size();
  return with_right(line, StyledLine(count == 0 ? "" : formatted("{} of {}", place_ + 1, count)),
                    canvas.size.columns);
}

bool Navigator::obey(TerminalEvent event, const Canvas& canvas) {
  using enum TerminalEvent::Kind;
  const TerminalEvent::Kind kind = kind_of(event);
  const auto page = static_cast<std::ptrdiff_t>(std::max<std::size_t>(canvas.size.rows, 4) - 3);
  if (kind == up || kind == down) move_by(kind == up ? -1 : 1, canvas.board);
  if (kind == page_up || kind == page_down) move_by(kind == page_up ? -page : page, canvas.board);
  if (kind == home || kind == end) move_by(kind == home ? -kAllTheWay : kAllTheWay, canvas.board);
  if (kind == letter) obey_letter(event.letter);
  if (kind == enter && !helping_ && !opened_) {
    opened_ = true;
    first_line_ = 0;
  }
  if (kind == back) {
    (helping_ ? helping_ : opened_) = false;
    first_line_ = 0;
  }
  return kind != close;
}

void Navigator::move_by(std::ptrdiff_t steps, const Board& board) {
  const auto moved = [steps](std::size_t from) {
    return static_cast<std::size_t>(
        std::max<std::ptrdiff_t>(static_cast<std::ptrdiff_t>(from) + steps, 0));
  };
  if (helping_ || opened_) {
    first_line_ = moved(first_line_);
    return;
  }
  const std::vector<const Process*> processes = sorted_processes(board, order_);
  if (processes.empty()) return;
  place_ = std::min(moved(place_), processes.size() - 1);
  selected_ = board.identity_of(*processes[place_]);
}

void Navigator::obey_letter(char letter) {
  if (letter == '?' || letter == 'h') {
    helping_ = !helping_;
    first_line_ = 0;
  }
  if (helping_) return;
  if (letter == 'a' && opened_) all_ = !all_;
  if (letter == 'r' && !opened_) order_.reversed = !order_.reversed;
  if (letter == 's' && !opened_) {
    order_.key =
        static_cast<SortKey>((static_cast<std::size_t>(order_.key) + 1) % kSortKeyNames.size());
  }
}

}  // namespace warmpool::command
