#include "stats/process_table.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "stats/figures.hpp"
#include "stats/holders.hpp"
#include "stats/trouble.hpp"
#include "term/table.hpp"

namespace warmpool::command {
namespace {

// Figures this old mean that the process is stopped, or that its folder is full.
constexpr std::uint64_t kStaleMilliseconds = 10'000;
constexpr std::size_t kGap = 2;
constexpr std::size_t kNarrowestCommand = 12;
constexpr std::size_t kWidestCommand = 100;

struct FilledColumn {
  char alignment;
  int dispensable;
  std::vector<StyledText> cells;  // The title comes first.
  std::size_t width = 0;
};

std::string place_of(const PoolSnapshot& pool, const std::vector<PhysicalGpu>& gpus) {
  const auto gpu = std::ranges::find(gpus, gpu_key(pool), &PhysicalGpu::key);
  if (gpu == gpus.end() || gpu->uuid.empty()) return memory_of(pool);
  const std::string name = short_name(*gpu, gpus);
  return pool.kind == MemoryKind::device ? name : formatted("{} {}", name, name_of(pool.kind));
}

StyledText first_holder(const ProcessRow& row) {
  if (row.pool == nullptr) return {"-"};
  const std::vector<NamedHolder> holders = named_holders(row.process->snapshot, *row.pool);
  return {holders.empty() || holders[0].name.empty() ? "-" : shortened(holders[0].name, 24)};
}

// The program's folder is the first thing to go when the command does not fit.
std::string command_text(const Process& process, std::size_t columns) {
  const std::uint64_t age = age_in_milliseconds(process.snapshot);
  std::string note = process.running ? "" : "(ended) ";
  if (process.running && age > kStaleMilliseconds) note = formatted("({} s old) ", age / 1000);
  std::string_view command = process.snapshot.command;
  if (note.size() + command.size() > columns) {
    command.remove_prefix(command.substr(0, command.find(' ')).rfind('/') + 1);
  }
  return shortened(note.append(command), columns);
}

FilledColumn filled(const ProcessColumn& column, const std::vector<ProcessRow>& rows) {
  FilledColumn full{column.alignment, column.dispensable, {{column.title, Style::heading}}};
  for (const ProcessRow& row : rows) full.cells.push_back(column.cell(row));
  for (const StyledText& cell : full.cells) full.width = std::max(full.width, width_of(cell.text));
  return full;
}

// Returns the width of the columns that stay.
std::size_t drop_until_they_fit(std::vector<FilledColumn>& columns, std::size_t room) {
  for (;;) {
    std::size_t width = 0;
    for (const FilledColumn& column : columns) width += column.width + kGap;
    const auto first_to_go = std::ranges::max_element(columns, {}, &FilledColumn::dispensable);
    if (width <= room || first_to_go->dispensable == 0) return width;
    columns.erase(first_to_go);
  }
}

}  // namespace

std::vector<ProcessRow> rows_of(const std::vector<const Process*>& processes) {
  std::vector<ProcessRow> rows;
  for (const Process* process : processes) {
    const std::size_t before = rows.size();
    for (const PoolSnapshot& pool : process->snapshot.pools) {
      if (was_used(pool)) rows.push_back({process, &pool});
    }
    if (rows.size() == before) rows.push_back({process, nullptr});
  }
  return rows;
}

std::vector<ProcessColumn> usual_columns(const Survey& survey, const std::vector<PhysicalGpu>& gpus,
                                         std::string (*size_text)(std::uint64_t)) {
  bool ranks = false;
  bool hosts = false;
  bool limits = false;
  bool pauses = false;
  for (const Process& process : survey.processes) {
    ranks = ranks || process.snapshot.rank;
    hosts = hosts || process.snapshot.host != survey.processes.front().snapshot.host;
    for (const PoolSnapshot& pool : process.snapshot.pools) {
      limits = limits || pool.limit_bytes;
      pauses = pauses || pool.stats.paused_bytes != 0;
    }
  }

  std::vector<ProcessColumn> columns;
  const auto of_process = [&](const char* title, char alignment, int dispensable, auto cell) {
    columns.push_back({title, alignment, dispensable, [cell](const ProcessRow& row) {
                         return StyledText{cell(row.process->snapshot)};
                       }});
  };
  const auto of_pool = [&](const char* title, char alignment, int dispensable, auto cell) {
    columns.push_back({title, alignment, dispensable, [cell](const ProcessRow& row) {
                         return StyledText{row.pool != nullptr ? cell(*row.pool) : "-"};
                       }});
  };
  using Figures = const PoolSnapshot&;
  of_process("PID", 'r', 0, [](const Snapshot& it) { return std::to_string(it.pid); });
  if (hosts) of_process("HOST", 'l', 6, [](const Snapshot& it) { return shortened(it.host, 24); });
  if (ranks) {
    of_process("RANK", 'r', 4,
               [](const Snapshot& it) { return it.rank ? std::to_string(*it.rank) : "-"; });
  }
  of_pool("GPU", 'l', 1, [&gpus](Figures it) { return place_of(it, gpus); });
  of_pool("LIVE", 'r', 2, [=](Figures it) { return size_text(it.stats.live_bytes); });
  of_pool("RESERVED", 'r', 0, [=](Figures it) { return size_text(it.stats.reserved_bytes); });
  if (pauses) {
    of_pool("PAUSED", 'r', 5, [=](Figures it) {
      return it.stats.paused_bytes != 0 ? size_text(it.stats.paused_bytes) : "-";
    });
  }
  if (limits) {
    of_pool("LIMIT", 'r', 7,
            [=](Figures it) { return it.limit_bytes ? size_text(*it.limit_bytes) : "-"; });
  }
  columns.push_back({"STATE", 'l', 0, [](const ProcessRow& row) {
                       return row.pool != nullptr ? state_of(*row.process, *row.pool)
                                                  : StyledText{"-"};
                     }});
  return columns;
}

StyledLines lay_out(const std::vector<ProcessRow>& rows, std::vector<ProcessColumn> columns,
                    std::size_t width) {
  columns.push_back({"TOP HOLDER", 'l', 8, first_holder});
  std::vector<FilledColumn> shown;
  shown.reserve(columns.size() + 1);
  for (const ProcessColumn& column : columns) shown.push_back(filled(column, rows));
  const std::size_t taken = drop_until_they_fit(shown, left_of(width, kNarrowestCommand));
  const std::size_t room = std::clamp<std::size_t>(left_of(width, taken), 7, kWidestCommand);
  // Only a process's first row has the command, so that the eye finds where each process begins.
  const auto command = [room, &rows](const ProcessRow& row) {
    const bool is_first = &row == rows.data() || (&row - 1)->process != row.process;
    return StyledText{is_first ? command_text(*row.process, room) : ""};
  };
  shown.push_back(filled({"COMMAND", 'l', 0, command}, rows));

  StyledLines lines(rows.size() + 1);
  for (std::size_t i = 0; i < lines.size(); ++i) {
    const Style blank = i == 0 ? Style::heading : Style::plain;
    std::size_t start = 0;
    for (const FilledColumn& column : shown) {
      const StyledText& cell = column.cells[i];
      const std::size_t indent = column.alignment == 'r' ? column.width - width_of(cell.text) : 0;
      lines[i].pad_to(start + indent, blank).add(cell.text, cell.style);
      start += column.width + kGap;
    }
  }
  return lines;
}

}  // namespace warmpool::command
