// The forms of output. Each escapes the user's text, so that it cannot drive a terminal or break
// the format.
#pragma once

#include <map>
#include <string>

#include "stats/survey.hpp"

namespace warmpool::command {

// Allocations a second, by the process's file and the pool's place in its snapshot.
using Rates = std::map<std::pair<std::string, std::size_t>, std::uint64_t>;

// Gives a line for each pool. With `rates`, as in `top`, the largest pools come first.
std::string list_text(const Survey& survey, const Rates* rates = nullptr);
std::string process_text(const Process& process);
std::string pool_text(const Snapshot& snapshot, const PoolSnapshot& pool);

std::string list_json(const Survey& survey);
std::string process_json(const Process& process);

std::string prometheus_text(const Survey& survey);

// How old the figures are.
std::uint64_t age_in_milliseconds(const Snapshot& snapshot);

}  // namespace warmpool::command
