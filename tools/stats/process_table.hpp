// The table of processes that `stats` prints and `top` draws.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "stats/gpus.hpp"
#include "term/styled.hpp"

namespace warmpool::command {

struct ProcessRow {
  const Process* process = nullptr;
  const PoolSnapshot* pool = nullptr;  // Null for a process whose pools are all unused.
};

// Gives a row to each pool that was used. A process's rows stay together.
std::vector<ProcessRow> rows_of(const std::vector<const Process*>& processes);

struct ProcessColumn {
  std::string title;
  char alignment = 'r';
  // When the table is too wide, the column with the highest number goes first. Zero always stays.
  int dispensable = 0;
  std::function<StyledText(const ProcessRow&)> cell;
};

// The columns up to STATE. They refer to `gpus`.
std::vector<ProcessColumn> usual_columns(const Survey& survey, const std::vector<PhysicalGpu>& gpus,
                                         std::string (*size_text)(std::uint64_t));

// Returns the heading and then a line for each row. After `columns` come the largest holder and the
// command, which takes the width that is left.
StyledLines lay_out(const std::vector<ProcessRow>& rows, std::vector<ProcessColumn> columns,
                    std::size_t width);

}  // namespace warmpool::command
