#include <algorithm>

#include "base/text.hpp"
#include "stats/figures.hpp"
#include "stats/views.hpp"
#include "term/table.hpp"

namespace warmpool::command {
namespace {

// Figures this old mean that the process is stopped, or that its folder is full.
constexpr std::uint64_t kStaleMilliseconds = 10'000;

struct Line {
  const Process* process = nullptr;
  const PoolSnapshot* pool = nullptr;  // Null for a process whose pools are all unused.

  [[nodiscard]] std::uint64_t reserved() const { return pool ? pool->stats.reserved_bytes : 0; }
};

std::vector<Line> lines_for(const Survey& survey) {
  std::vector<Line> lines;
  for (const Process& process : survey.processes) {
    const std::size_t before = lines.size();
    for (const PoolSnapshot& pool : process.snapshot.pools) {
      if (was_used(pool)) lines.push_back({&process, &pool});
    }
    if (lines.size() == before) lines.push_back({&process, nullptr});
  }
  return lines;
}

std::string rate_text(const Line& line, const Rates& rates) {
  if (line.pool == nullptr) return "-";
  const auto place = static_cast<std::size_t>(line.pool - line.process->snapshot.pools.data());
  const auto found = rates.find({line.process->file, place});
  return found == rates.end() ? "-" : std::to_string(found->second);
}

std::string largest_tag(const Line& line) {
  if (line.pool == nullptr) return "-";
  const std::vector<Holder> tags = holders_by_tag(line.process->snapshot, *line.pool);
  return tags.empty() || tags[0].label.tag.empty() ? "-" : shortened(tags[0].label.tag, 20);
}

std::string command_text(const Snapshot& snapshot) {
  const std::uint64_t age = age_in_milliseconds(snapshot);
  return (age > kStaleMilliseconds ? formatted("({} s old) ", age / 1000) : "") +
         shortened(snapshot.command, 60);
}

}  // namespace

std::string list_text(const Survey& survey, const Rates* rates) {
  std::vector<Line> lines = lines_for(survey);
  if (rates != nullptr) {
    std::stable_sort(lines.begin(), lines.end(),
                     [](const Line& a, const Line& b) { return a.reserved() > b.reserved(); });
  }
  bool ranks = false;
  bool hosts = false;
  for (const Process& process : survey.processes) {
    ranks = ranks || process.snapshot.rank;
    hosts = hosts || process.snapshot.host != survey.processes.front().snapshot.host;
  }

  std::string alignments;
  std::vector<std::vector<std::string>> rows(lines.size() + 1);
  const auto column = [&](const char* title, char alignment, const auto& cell) {
    alignments += alignment;
    rows[0].emplace_back(title);
    for (std::size_t i = 0; i < lines.size(); ++i) rows[i + 1].push_back(cell(lines[i]));
  };
  const auto of_process = [&](const char* title, char alignment, const auto& cell) {
    column(title, alignment, [&](const Line& line) { return cell(line.process->snapshot); });
  };
  const auto of_pool = [&](const char* title, char alignment, const auto& cell) {
    column(title, alignment, [&](const Line& line) { return line.pool ? cell(*line.pool) : "-"; });
  };
  using Pool = const PoolSnapshot&;
  of_process("PID", 'r', [](const Snapshot& it) { return std::to_string(it.pid); });
  if (hosts) of_process("HOST", 'l', [](const Snapshot& it) { return shortened(it.host, 24); });
  if (ranks) {
    of_process("RANK", 'r',
               [](const Snapshot& it) { return it.rank ? std::to_string(*it.rank) : "-"; });
  }
  of_pool("MEMORY", 'l', memory_of);
  of_pool("LIVE", 'r', [](Pool it) { return to_text(it.stats.live_bytes); });
  of_pool("RESERVED", 'r', [](Pool it) { return to_text(it.stats.reserved_bytes); });
  of_pool("LIMIT", 'r', [](Pool it) { return it.limit_bytes ? to_text(*it.limit_bytes) : "-"; });
  of_pool("FAILED", 'r', [](Pool it) { return std::to_string(it.stats.failed_allocations); });
  if (rates) column("ALLOCS/S", 'r', [&](const Line& line) { return rate_text(line, *rates); });
  column("TOP TAG", 'l', largest_tag);
  of_process("COMMAND", 'l', command_text);

  Table table(alignments);
  for (auto& row : rows) table.add(std::move(row));
  return table.text("");
}

}  // namespace warmpool::command
