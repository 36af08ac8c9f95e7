// The forms of output. Each escapes the user's text, so that it cannot drive a terminal or break
// the format.
#pragma once

#include <string>

#include "stats/survey.hpp"
#include "term/styled.hpp"
#include "term/table.hpp"

namespace warmpool::command {

struct TextForm {
  bool all = false;  // Every table of every pool, and not one screen.
  std::size_t columns = kAnyWidth;
};

// Lists the GPUs, and gives a line to each pool.
std::string list_text(const Survey& survey, std::size_t columns = kAnyWidth);

std::string process_text(const Process& process, const TextForm& form = {});
// The two parts of that text. The first says which process it is and what is wrong with it. The
// second says where its memory is, and shows fewer holders to keep within `rows` lines.
StyledLines process_lead(const Process& process, const TextForm& form);
std::string pools_text(const Process& process, const TextForm& form, std::size_t rows);

// The parts of a pool's text.
std::string pool_title(const PoolSnapshot& pool, const TextForm& form);
std::string parts_text(const Snapshot& snapshot, const PoolSnapshot& pool);
std::string holders_text(const Snapshot& snapshot, const PoolSnapshot& pool, std::size_t most_rows,
                         std::size_t columns);
std::string details_text(const Snapshot& snapshot, const PoolSnapshot& pool);

std::string list_json(const Survey& survey);
std::string process_json(const Process& process);

std::string prometheus_text(const Survey& survey);

}  // namespace warmpool::command
