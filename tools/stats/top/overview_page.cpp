#include <algorithm>

#include "stats/process_table.hpp"
#include "stats/top/pages.hpp"
#include "stats/trouble.hpp"
#include "term/table.hpp"

namespace warmpool::command {
namespace {

// The GPUs leave this many rows for a diagnosis while any process has one, so that they keep their
// size when the selection moves.
constexpr std::size_t kUsualDiagnosisRows = 6;

std::vector<ProcessColumn> columns_for(const Canvas& canvas) {
  const Board& board = canvas.board;
  std::vector<ProcessColumn> columns = usual_columns(board.survey(), board.gpus(), short_size);
  const auto history = [&canvas](const ProcessRow& row) {
    if (row.pool == nullptr) return StyledText{};
    const Samples& samples = canvas.board.history_of(*row.process, *row.pool).live_bytes;
    return StyledText{trend(samples, canvas.size.columns < 140 ? 8 : 24, canvas.glyphs),
                      Style::live};
  };
  const auto rate = [&board](const ProcessRow& row) {
    if (row.pool == nullptr) return StyledText{"-"};
    const auto known = board.history_of(*row.process, *row.pool).allocations_per_second;
    return StyledText{known ? std::to_string(*known) : "-"};
  };
  columns.insert(columns.end() - 1, {{"ALLOCS/S", 'r', 9, rate}, {"HISTORY", 'l', 3, history}});
  return columns;
}

StyledLines diagnosis_of(const Process* process, std::size_t columns) {
  const PoolSnapshot* const pool = process != nullptr ? main_pool(*process) : nullptr;
  return pool != nullptr ? diagnosis_lines(*process, *pool, {columns, 1, false}) : StyledLines{};
}

bool has_trouble(const Process* process) {
  const PoolSnapshot* const pool = main_pool(*process);
  return pool != nullptr && trouble_of(*process, *pool) != Trouble::none;
}

// Returns the heading and as many rows as fit.
StyledLines visible_table(const Canvas& canvas, const std::vector<ProcessRow>& rows,
                          const Process* selected, std::size_t& first_row) {
  StyledLines table = lay_out(rows, columns_for(canvas), canvas.size.columns);
  table.front().pad_to(canvas.size.columns, Style::heading);
  const std::size_t height = std::max<std::size_t>(left_of(canvas.size.rows, 1), 1);
  std::size_t first_selected = rows.size();
  for (std::size_t i = 0; i < rows.size(); ++i) {
    if (rows[i].process != selected) continue;
    table[i + 1].pad_to(canvas.size.columns).selected = true;
    first_selected = std::min(first_selected, i);
    first_row = std::max(first_row, left_of(i + 1, height));
  }
  first_row = std::min({first_row, first_selected, left_of(rows.size(), height)});
  table.erase(table.begin() + 1, table.begin() + 1 + static_cast<std::ptrdiff_t>(first_row));
  table.resize(std::min(table.size(), height + 1));
  return table;
}

}  // namespace

StyledLines overview_page(const Canvas& canvas, const std::vector<const Process*>& processes,
                          const Process* selected, std::size_t& first_row) {
  const auto [height, columns] = canvas.size;
  StyledLines below;
  for (const std::string& note : canvas.board.survey().notes) {
    append_text(below, wrapped(note, columns), columns, Style::warning);
  }
  const std::vector<ProcessRow> rows = rows_of(processes);
  // A blank line and the heading come before the rows.
  const std::size_t wanted =
      2 + std::max<std::size_t>(rows.size(), 1) + below.size() +
      (std::ranges::any_of(processes, has_trouble) ? kUsualDiagnosisRows : 0);
  const std::size_t gpu_rows =
      std::max(left_of(height, wanted), std::min(canvas.board.gpus().size(), height / 2));
  StyledLines page = gpu_panel({canvas.board, canvas.glyphs, {gpu_rows, columns}});
  if (!page.empty() && height >= 12) page.emplace_back();

  const StyledLines found = diagnosis_of(selected, columns);
  below.insert(below.begin(), found.begin(), found.end());
  const std::size_t room = left_of(height, page.size());
  const std::size_t most_below = left_of(room, 1 + std::min<std::size_t>(rows.size(), 3));
  if (below.size() > most_below) {
    below.resize(most_below);
    if (!below.empty()) below.back() = StyledLine("(Enter shows the rest)", Style::faint);
  }
  const Canvas rest{canvas.board, canvas.glyphs, {room - below.size(), columns}};
  const StyledLines table = visible_table(rest, rows, selected, first_row);
  page.insert(page.end(), table.begin(), table.end());
  if (rows.empty()) page.emplace_back("no process publishes a pool here yet");
  page.resize(left_of(height, below.size()));
  page.insert(page.end(), below.begin(), below.end());
  return page;
}

}  // namespace warmpool::command
